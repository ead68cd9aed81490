#pragma once

#include "harness/export/exports.hpp"
#include "harness/support/json.hpp"

namespace assay {

/// What a file of winners holds, or an empty object where one may be written. Refuses any other file.
Json winners_in(const Path& file);

/// Puts the reports' winners into the file, and keeps those of other cards, variants and shapes.
void update_winners(const Path& file, const Reports& reports);

}  // namespace assay
