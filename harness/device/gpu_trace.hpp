#pragma once

#include "harness/device/device.hpp"

namespace assay::gpu {

/// What CUPTI records while `work` runs, which must wait for all that it launches. Throws `Untraceable`.
std::vector<KernelTime> trace(const Action& work);

}  // namespace assay::gpu
