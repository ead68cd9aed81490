#pragma once

#include <map>
#include "harness/device/device.hpp"

namespace assay {

/// What the device can do at best, and what the timer reads for known durations.
Calibration calibrate(Device& device);

/// Median times of a few short loads, by name. Their spread between processes is the runner's noise.
std::map<std::string, double> time_loads(Device& device);

}  // namespace assay
