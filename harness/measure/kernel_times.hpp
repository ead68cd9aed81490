#pragma once

#include "harness/measure/timer.hpp"

namespace assay {

/// What one call launches, with the median time of each kernel in that mode. In graph mode, `uncaptured` is the call
/// that the graph was made from. Throws `Untraceable`.
std::vector<KernelTime> time_kernels(Device& device, const Subject& subject, Mode mode, const Action& uncaptured);

}  // namespace assay
