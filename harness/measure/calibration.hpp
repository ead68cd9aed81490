#pragma once

#include "harness/device/device.hpp"

namespace assay {

/// The report's `ceilings` and `timer`: what the device can do at best, and what the timer reads for known durations.
nlohmann::json calibrate(Device& device);

/// Median times of a few short loads, by name. Their spread between processes is the runner's noise.
nlohmann::json time_loads(Device& device);

}  // namespace assay
