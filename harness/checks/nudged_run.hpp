#pragma once

#include "harness/checks/oracle.hpp"

namespace assay {

/// Inputs that differ from the case's own by a few roundings, and the truth for them.
struct NudgedRun {
  NudgedRun(const Oracle& oracle, int run, Compute compute) : inputs(oracle.nudged_inputs(run, compute)) {
    const Phase phase(Phase::reference);
    truth = oracle.reference().values(inputs);
  }

  /// What a right kernel of that arithmetic might store.
  [[nodiscard]] TensorSet results_in(Compute compute, const Oracle& oracle) const {
    const Phase phase(Phase::reference);
    TensorSet results = values_in(compute, oracle.reference(), inputs);
    for (const TensorSpec& output : oracle.op().tensors) {
      if (OwnedTensor& values = results[output.index]) values = oracle.executor().converted(values, output.type);
    }
    return results;
  }

  TensorSet inputs, truth;
};

}  // namespace assay
