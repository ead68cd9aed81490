#pragma once

// The size of the rounding errors in a transducer's cost and gradient. `scores_magnitude` is that of the terms behind
// the scores, or 0 if those are given.

#include "reference/rna.hpp"

namespace assay::ops {

using LatticeTruth = reference::RnaSample<double>;

bool is_beyond_contract(double cost);

double cost_magnitude(const LatticeTruth& sample, const LatticeTruth::Posteriors& posteriors, double scores_magnitude);

/// `magnitudes` starts as zeros.
void gradient_magnitudes(const LatticeTruth& sample, const LatticeTruth::Posteriors& posteriors, double d_cost,
                         double scores_magnitude, double* magnitudes);

}  // namespace assay::ops
