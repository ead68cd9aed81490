#pragma once

#include "harness/device/device.hpp"

namespace assay::gpu {

/// What CUPTI records while `work` runs, which must wait for all that it launches. Throws `Untraceable`.
std::vector<KernelTime> trace(const Action& work);

// As `Device` has them.
std::vector<std::string> take_launched_names();
bool has_unjoined_launch();

/// Does nothing where CUPTI can't be had, which `trace` then says.
void watch_machine_code();

}  // namespace assay::gpu
