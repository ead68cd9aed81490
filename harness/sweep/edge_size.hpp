#pragma once

#include "harness/config/experiment.hpp"
#include "harness/device/device.hpp"

namespace assay {

/// An edge sweep makes its large cases without knowing the machine or what the op costs. This says why one is left
/// out, if it is. It may run the reference on shorter problems.
std::optional<std::string> oversized_edge(const Experiment& experiment, const Declaration& op, Device& device);

}  // namespace assay
