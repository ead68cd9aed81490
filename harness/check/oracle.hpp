#pragma once

#include "harness/check/bound.hpp"
#include "harness/check/sample.hpp"
#include "harness/report/check_result.hpp"

namespace assay {

/// Some inputs with the right results for them. All tensors hold the sampled rows.
struct Truth {
  TensorSet inputs;  ///< In their storage types
  TensorSet values;  ///< Floats as f64
  TensorSet bounds;  ///< The default ones, for floats
};

/// Two nearby values of one input, for holding a variant's forward pass against its backward pass.
struct Probe {
  const TensorSpec* input;
  HostTensor above, below;
  TensorSet weights;     ///< Each output's upstream gradient, or 0 where the output isn't finite
  double curvature = 0;  ///< The part of the true change that no gradient predicts
  double noise = 0;      ///< What the bounds allow the change and its prediction to differ by
};

/// Everything that the reference says about an experiment. Each part is computed when first needed, once for all cases.
class Oracle {
 public:
  Oracle(const Experiment& experiment, const Declaration& op, const TensorSet& host_inputs);

  [[nodiscard]] const Experiment& experiment() const { return experiment_; }
  [[nodiscard]] const Declaration& op() const { return op_; }
  [[nodiscard]] const Sample& sample() const { return sample_; }

  const Truth& truth();
  /// For other values of the inputs.
  const Truth& second_truth();
  /// What the config's `expect` gives.
  const TensorSet& expected();
  const CheckResult& finite_difference();
  const std::vector<Probe>& probes();

  [[nodiscard]] Truth evaluate(TensorSet inputs, Pass pass) const;
  [[nodiscard]] Bound bound(const Truth& truth, const TensorSpec& output) const {
    return {truth.bounds[output.index], experiment_.settings.tolerance};
  }

 private:
  [[nodiscard]] HostTensor generated(const TensorSpec& input, std::uint64_t key) const;
  [[nodiscard]] HostTensor second_value(const TensorSpec& input, const HostTensor& first) const;

  const Experiment& experiment_;
  const Declaration& op_;
  const TensorSet& host_inputs_;
  Sample sample_;
  std::optional<Truth> truth_, second_truth_;
  std::optional<TensorSet> expected_;
  std::optional<CheckResult> finite_difference_;
  std::optional<std::vector<Probe>> probes_;
};

}  // namespace assay
