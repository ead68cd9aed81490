#pragma once

// Runs of the reference with rounding jitter on what it reads. They show what rounding can do to each result.

#include "harness/bounds/truth.hpp"

namespace assay {

/// One rounding: relative for ordinary numbers, and absolute for the smallest.
struct Jitter {
  double roundoff = 0;
  double underflow = 0;

  auto operator<=>(const Jitter&) const = default;
};

struct Perturbation {
  std::map<int, Jitter> inputs;  ///< By tensor
  bool stored_outputs = false;   ///< Whether the backward half reads forward outputs rounded to their types
  /// With this, a traced reference puts the jitter on each of its own steps instead.
  std::optional<Compute> of_steps;
  double sum_roundoff = 0;

  auto operator<=>(const Perturbation&) const = default;
};

/// How far an output moves, as a root mean square over the runs.
struct Deviation {
  OwnedTensor elements;
  double slope = 0;  ///< The relative change that all its elements share
};

/// By tensor, for the given floating-point outputs.
std::vector<Deviation> deviations_under(const Perturbation& perturbation, const std::vector<const TensorSpec*>& outputs,
                                        const Reference& reference, const Truth& truth);

/// The outputs of runs with jitter of a few roundings, each also in the opposite direction, so that a choice that
/// rounding could flip does flip in some.
std::vector<TensorSet> flipped_under(const Perturbation& perturbation, const Reference& reference, const Truth& truth);

/// The reference's results as that arithmetic would really give them, as far as that can be told: each step is rounded
/// if the steps can be seen, and otherwise the inputs and the stored outputs. Whatever repeats in their error is the
/// arithmetic's own doing.
TensorSet values_in(Compute compute, const Reference& reference, const TensorSet& inputs);

}  // namespace assay
