#pragma once

// Statistics of a whole output. They see an error that is within the bound of each element, but goes one way.

#include "harness/bounds/bound.hpp"

namespace assay {

struct Bias {
  std::optional<double> slope;      ///< Of the error against the truth
  std::optional<double> rms_share;  ///< The root mean square of the error over the bound
  std::optional<std::string> fault;
};

/// `max_slope` is for a declared arithmetic on ordinary data, where errors are otherwise independent.
Bias measure_bias(const TensorSpec& output, const Tensor& got, const Tensor& truth, const Bound& bound,
                  std::optional<double> max_slope, const Executor& executor);

}  // namespace assay
