#pragma once

#include "harness/support/json.hpp"

namespace assay {

/// Adds to a timed case its rates, and their share of the ceilings measured in the same run.
void add_rates(Json& entry, const Json& environment);

}  // namespace assay
