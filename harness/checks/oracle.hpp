#pragma once

#include "harness/bounds/bound.hpp"
#include "harness/bounds/rounding_model.hpp"
#include "harness/launch/sample.hpp"
#include "harness/report/check_result.hpp"

namespace assay {

/// Two nearby values of one input, for holding a variant's forward pass against its backward pass.
struct Probe {
  const TensorSpec* input;
  OwnedTensor above, below;
  TensorSet weights;     ///< Each output's upstream gradient, or 0 where the output isn't finite
  double curvature = 0;  ///< The part of the true change that no gradient predicts
  double noise = 0;      ///< What the bounds allow the change and its prediction to differ by
};

/// Everything that the reference says about an experiment. Each part is computed when first needed, once for all cases.
class Oracle {
 public:
  /// `device` runs the variants.
  Oracle(const Experiment& experiment, const Declaration& op, const TensorSet& host_inputs, Device& device);

  [[nodiscard]] const Experiment& experiment() const { return experiment_; }
  [[nodiscard]] const Declaration& op() const { return op_; }
  [[nodiscard]] const Sample& sample() const { return sample_; }
  [[nodiscard]] const Executor& executor() const { return sample_.executor(); }

  /// Sets the arithmetic that bounds are for, unless one is named.
  void judge_by(Arithmetic arithmetic) { arithmetic_ = arithmetic; }
  [[nodiscard]] Arithmetic arithmetic() const { return arithmetic_; }

  const Truth& truth();
  /// Whether the truth is so large that checks should do without further runs of the reference where they can.
  [[nodiscard]] bool is_costly() const { return is_costly_; }
  /// Other values of the inputs: the sampled rows, those made on the host whole, and the truth for them.
  const TensorSet& second_inputs();
  const TensorSet& second_host_inputs();
  const Truth& second_truth();
  /// Generated values are those of f32. This is for f64 inputs that use all their bits.
  const Truth& full_precision_truth();
  [[nodiscard]] bool has_coarse_doubles() const;
  /// The inputs, each moved by a few roundings of that arithmetic or of its own type.
  [[nodiscard]] TensorSet nudged_inputs(int run, Compute compute) const;
  /// What a right kernel of that arithmetic might store: the control.
  [[nodiscard]] TensorSet results_in(Compute compute, const TensorSet& inputs) const;
  [[nodiscard]] bool nudges_all_floats() const;
  /// What the config's `expect` gives.
  const TensorSet& expected();
  const CheckResult& finite_difference();
  const std::vector<Probe>& probes();

  /// `survey` is for the first run of a traced reference.
  [[nodiscard]] Truth evaluate(TensorSet inputs, Pass pass, StepRun* survey = nullptr) const;

  /// These need `truth()` to have been called.
  [[nodiscard]] Reference reference() const;
  [[nodiscard]] const Awkwardness& awkwardness() const { return model_->awkwardness(); }
  [[nodiscard]] const Allowance& allowance(const Truth& truth, const TensorSpec& output, Arithmetic arithmetic) const;
  [[nodiscard]] const Allowance& allowance(const Truth& truth, const TensorSpec& output) const {
    return allowance(truth, output, arithmetic_);
  }
  [[nodiscard]] Bound bound(const Truth& truth, const TensorSpec& output, Arithmetic arithmetic) const {
    return {output, truth.magnitudes[output.index], allowance(truth, output, arithmetic),
            experiment_.settings.tolerance.of(output.name)};
  }
  [[nodiscard]] Bound bound(const Truth& truth, const TensorSpec& output) const {
    return bound(truth, output, arithmetic_);
  }

  /// The bound in force for each element. Infinite where any value is right.
  [[nodiscard]] OwnedTensor bounds_on_host(const TensorSpec& output);

 private:
  [[nodiscard]] OwnedTensor first_values(const TensorSpec& input) const;
  [[nodiscard]] OwnedTensor second_floats(const TensorSpec& input, const OwnedTensor& first) const;
  [[nodiscard]] bool can_nudge(const TensorSpec& input) const;
  [[nodiscard]] bool is_coarse_double(const TensorSpec& input) const;

  const Experiment& experiment_;
  const Declaration& op_;
  const TensorSet& host_inputs_;
  Device& device_;
  Sample sample_;
  Arithmetic arithmetic_;
  std::optional<StepRun> survey_;
  std::optional<Truth> truth_, second_truth_, full_precision_truth_;
  std::unique_ptr<RoundingModel> model_;
  std::optional<TensorSet> expected_, second_inputs_, second_host_inputs_;
  bool is_costly_ = false;
  std::optional<CheckResult> finite_difference_;
  std::map<Arithmetic, std::optional<std::vector<Probe>>> probes_;
};

}  // namespace assay
