#pragma once

// The reference's side of the gradient checks. With upstream gradients d_y, both look at how sum(d_y y) changes
// between two points, and at how a gradient predicts that it should.

#include "harness/checks/oracle.hpp"

namespace assay {

/// For a reference in C++, whose truth lies on the host.
CheckResult check_finite_difference(const Oracle& oracle, const Truth& truth);

std::vector<Probe> make_probes(const Oracle& oracle, const Truth& truth);

/// sum(weights (above - below)), skipping terms where either factor is 0.
double weighted_change(const Tensor& weights, const Tensor& above, const Tensor& below, const Executor& executor);

}  // namespace assay
