// The checks that hold one run's values to the truth.

#include <fmt/format.h>

#include "harness/bounds/bias.hpp"
#include "harness/bounds/rounding_tasks.hpp"
#include "harness/checks/checks.hpp"
#include "harness/checks/compare.hpp"
#include "harness/core/framework.hpp"

namespace assay {
namespace {

/// The two zeros compare equal, and which of them a choice between equals gives is open. But a kernel that moves values
/// must not turn every -0 into +0.
void hold_to_signed_zeros(Oracle& oracle, const TensorSpec& output, const Tensor& got, CheckResult& result) {
  const Truth& truth = oracle.truth();
  const auto negative_zeros = [&](const Tensor& values) {
    return oracle.executor().fold(values.size(), ValueCensus{values}).negative_zeros;
  };
  const double wanted = negative_zeros(truth.values[output.index]);
  if (wanted > 0 && negative_zeros(got) == 0 && passes_on_negative_zeros(output, oracle.reference(), truth))
    result.fail(fmt::format("{} has +0 in all {} places to which the reference moves a -0", output.name, wanted));
}

CheckResult check_half(const char* name, Oracle& oracle, const TensorSet& results, bool backward) {
  CheckResult result{name};
  const Truth& truth = oracle.truth();
  for (const TensorSpec& output : oracle.op().tensors) {
    const int i = output.index;
    if (output.is_backward() != backward || !results[i] || !truth.values[i]) continue;
    OutputError& error = result.outputs[output.name] =
        compare(oracle, truth, output, results[i], truth.values[i], "", result);
    if (result.failed() || !is_float(output.type) || oracle.experiment().settings.tolerance.of(output.name)) continue;
    if (oracle.reference().is_exact(output)) {
      hold_to_signed_zeros(oracle, output, results[i], result);
      continue;
    }
    if (oracle.allowance(truth, output).is_unbounded)
      result.warn(output.name + " was not compared: on this data, rounding changes it beyond recognition");
    const Bias bias = bias_of(oracle, output, results[i]);
    error.slope = bias.slope;
    error.rms_share = bias.rms_share;
    if (bias.fault)
      result.fail(fmt::format("each element of {} is within its bound, but {}", output.name, *bias.fault));
  }
  return result;
}

}  // namespace

Bias bias_of(Oracle& oracle, const TensorSpec& output, const Tensor& got) {
  const Truth& truth = oracle.truth();
  // At an offset, or with as many special values as an edge case has, the elements' errors aren't independent.
  const Awkwardness& data = oracle.awkwardness();
  const bool independent =
      oracle.arithmetic().is_declared() && !(oracle.experiment().from_edge_sweep ? data.any() : data.has_offset);
  const std::optional<double> max_slope =
      independent ? std::optional(oracle.allowance(truth, output).slope) : std::nullopt;
  const auto bias_in = [&](const Tensor& values) {
    return measure_bias(output, values, truth.values[output.index], oracle.bound(truth, output), max_slope,
                        oracle.executor());
  };
  Bias bias = bias_in(got);
  if (!bias.fault || !bias.slope || !max_slope) return bias;
  // Rounding itself goes one way where it swallows a small term.
  const Compute compute = oracle.arithmetic().compute.value_or(Compute::f32);
  const Bias control = bias_in(oracle.results_in(compute, truth.inputs)[output.index]);
  if (control.fault && control.slope && std::abs(*bias.slope - *control.slope) <= std::abs(*control.slope) / 2)
    bias.fault.reset();
  return bias;
}

std::vector<CheckResult> check_values(Oracle& oracle, const GuardedCaller& caller, const FirstRun& first) {
  std::vector<CheckResult> halves{check_half("tolerance", oracle, first.results, false)};
  if (caller.pass() == Pass::train) halves.push_back(check_half("gradient", oracle, first.results, true));
  return halves;
}

CheckResult check_expected(Oracle& oracle, const FirstRun& first) {
  CheckResult result{"expected"};
  const Truth& truth = oracle.truth();
  const TensorSpec* uncompared = nullptr;
  for (const TensorSpec& output : oracle.op().tensors) {
    const Tensor& expected = oracle.expected()[output.index];
    if (!oracle.experiment().expect.contains(output.name)) continue;
    if (!expected || !first.results[output.index]) {
      // Where the experiment also has the train pass, that case compares it.
      if (output.is_backward() && oracle.experiment().widest_pass() == Pass::train) continue;
      uncompared = &output;
      continue;
    }
    compare(oracle, truth, output, truth.values[output.index], expected, "the reference's ", result);
    compare(oracle, truth, output, first.results[output.index], expected, "the variant's ", result);
  }
  if (uncompared != nullptr && first.right && !result.failed()) {
    throw EarlyVerdict(EarlyVerdict::Kind::cant_judge,
                       fmt::format("the config expects {}, which this pass doesn't compute{}", uncompared->name,
                                   uncompared->is_backward() ? R"(; add "train" to "passes")" : ""));
  }
  return result;
}

}  // namespace assay
