#pragma once

// Softmax and cross-entropy along the middle axis of [outer,classes,inner], and the losses whose target is a whole
// distribution. The kernels for rows are faster at what they take.

#include "assay/kernels/softmax.hpp"
#include "kernels/common/launch.cuh"

namespace assay::kernels::lines {

void queue_softmax(Launcher& launcher, const SoftmaxArgs& args);
void queue_softmax_backward(Launcher& launcher, const SoftmaxArgs& args);

/// Writes whichever outputs are given.
void queue_cross_entropy(Launcher& launcher, const CrossEntropyArgs& args);

}  // namespace assay::kernels::lines
