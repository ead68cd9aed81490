#pragma once

// Estimates of the memory that a case needs, in bytes.

#include "harness/config/experiment.hpp"

namespace assay {

/// Whether an op's truth is computed and compared on the GPU, if its variant runs on one.
bool keeps_truth_on_gpu(const Declaration& op);

/// On the variant's device: the inputs of one pass and the outputs of another.
double buffer_bytes(const Declaration& op, Pass inputs, Pass outputs);

double host_made_bytes(const Experiment& experiment, const Declaration& op);
double reference_bytes(const Experiment& experiment, const Declaration& op);

}  // namespace assay
