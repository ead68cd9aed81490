#pragma once

#include "harness/checks/oracle.hpp"

namespace assay {

/// Inputs that differ from the case's own by a few roundings, and the truth for them.
struct NudgedRun {
  NudgedRun(const Oracle& oracle, int run, Compute compute) : inputs(oracle.nudged_inputs(run, compute)) {
    const Phase phase(Phase::reference);
    truth = oracle.reference().values(inputs);
  }

  TensorSet inputs, truth;
};

}  // namespace assay
