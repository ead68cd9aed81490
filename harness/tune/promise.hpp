#pragma once

#include "harness/report/tuning.hpp"

namespace assay {

/// Moves the `count` configurations that are most worth trying next to the front of `untried`: those most like the
/// fastest so far, and for every fourth one whichever already stands earliest, so that a search doesn't stay in one
/// place.
void bring_promising_forward(std::vector<Params>& untried, const std::vector<Attempt>& attempts, std::size_t count);

}  // namespace assay
