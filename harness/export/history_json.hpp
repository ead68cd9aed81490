#pragma once

#include "harness/history/history.hpp"
#include "harness/support/json.hpp"

namespace assay {

/// What `history --json` prints.
Json history_json(const History& history);

/// The same with the commits and every series' points, for the page.
Json history_with_points(const History& history);

}  // namespace assay
