#pragma once

// Says how some wrong elements differ from the truth.

#include "harness/bounds/points.hpp"
#include "harness/report/check_result.hpp"

namespace assay {

/// Some wrong elements of one output.
struct WrongValues {
  Places places;
  std::vector<double> got, want;
  std::vector<double> leeway;  ///< What rounding could add to each
};

/// Where a wrong value may have come from. All tensors lie at the executor.
struct Sources {
  const Declaration& op;
  const TensorSpec& output;
  const Tensor& truth;
  const TensorSet& inputs;
  const Executor& executor;
};

/// Fills in `kind`, `value` and `how`, with the simplest account that fits nearly all of the values.
void classify(const WrongValues& wrong, const Sources& sources, Diagnosis& diagnosis);

void describe_as_factor(double factor, Diagnosis& diagnosis);

}  // namespace assay
