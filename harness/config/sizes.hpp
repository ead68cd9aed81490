#pragma once

// How the tensors that a config gives and an op's size parameters settle each other.

#include "harness/config/experiment.hpp"

namespace assay {

/// Adds the size parameters that follow from the experiment's tensors and that it doesn't set itself.
void infer_sizes(Experiment& experiment);

/// Refuses tensors that the op doesn't have, or has in another shape.
void require_matching_tensors(const Declaration& op, const Experiment& experiment);

/// "[batch,max_labels+1,2]"
std::string symbolic_shape(const Declaration& op, const TensorSpec& tensor);

}  // namespace assay
