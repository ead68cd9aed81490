#pragma once

#include "harness/device/device.hpp"

namespace assay {

/// The report's `ceilings` and `timer`: what the device can do at best, and what the timer reads for known durations.
nlohmann::json calibrate(Device& device);

}  // namespace assay
