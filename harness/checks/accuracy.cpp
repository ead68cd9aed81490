// The checks that hold one run's values to the truth.

#include <fmt/format.h>

#include "harness/bounds/bias.hpp"
#include "harness/checks/checks.hpp"
#include "harness/checks/compare.hpp"
#include "harness/core/framework.hpp"

namespace assay {
namespace {

void hold_to_no_bias(Oracle& oracle, const TensorSpec& output, const Tensor& got, CheckResult& result) {
  if (output.scale == Scale::exact || oracle.experiment().settings.tolerance.of(output.name)) return;
  const Truth& truth = oracle.truth();
  const bool independent = oracle.arithmetic().is_declared() && oracle.op().style == DataStyle::plain;
  const Bias bias = measure_bias(output, got, truth.values[output.index], oracle.bound(truth, output),
                                 independent ? std::optional(oracle.allowance(truth, output).slope) : std::nullopt,
                                 oracle.executor());
  result.outputs[output.name].slope = bias.slope;
  result.outputs[output.name].rms_share = bias.rms_share;
  if (bias.fault) result.fail(fmt::format("each element of {} is within its bound, but {}", output.name, *bias.fault));
}

CheckResult check_half(const char* name, Oracle& oracle, const TensorSet& results, bool backward) {
  CheckResult result{name};
  const Truth& truth = oracle.truth();
  for (const TensorSpec& output : oracle.op().tensors) {
    const int i = output.index;
    if (output.is_backward() != backward || !results[i] || !truth.values[i]) continue;
    result.outputs[output.name] = compare(oracle, truth, output, results[i], truth.values[i], "", result);
    if (!result.failed()) hold_to_no_bias(oracle, output, results[i], result);
  }
  return result;
}

std::vector<CheckResult> check_halves(Oracle& oracle, Pass pass, const TensorSet& results) {
  std::vector<CheckResult> halves{check_half("tolerance", oracle, results, false)};
  if (pass == Pass::train) halves.push_back(check_half("gradient", oracle, results, true));
  return halves;
}

/// Of the first output that has elements beyond their bound.
void add_error_map(Oracle& oracle, const TensorSet& results, CheckResult& half) {
  if (!half.failed()) return;
  for (const TensorSpec& output : oracle.op().tensors) {
    const auto error = half.outputs.find(output.name);
    if (error == half.outputs.end() || error->second.share_of_bound <= 1) continue;
    half.error_map = std::make_shared<ErrorMap>(map_errors(oracle, output, results[output.index]));
    return;
  }
}

/// The declarations that allow more than `declared` does, the strictest first.
std::vector<Arithmetic> looser_than(Arithmetic declared) {
  std::vector<Arithmetic> looser;
  for (const Compute compute : {Compute::f32, Compute::tf32, Compute::f16, Compute::bf16}) {
    if (declared.compute < compute) looser.push_back({compute, declared.accumulate});
  }
  for (const Compute sums : {Compute::f16, Compute::bf16}) {
    if (declared.compute >= Compute::f16 && declared.accumulate < sums) looser.push_back({declared.compute, sums});
  }
  if (declared.compute < Compute::fp8) looser.push_back({Compute::fp8, declared.accumulate});
  return looser;
}

/// An error of this size is no rounding, and isn't worth more runs of the reference.
bool is_beyond_rounding(const CheckResult& half) {
  return half.failed() && !std::isfinite(half.max_abs_error.value_or(0));
}

std::optional<Arithmetic> arithmetic_that_explains(Oracle& oracle, Pass pass, const TensorSet& results) {
  const Arithmetic declared = oracle.arithmetic();
  std::optional<Arithmetic> found;
  for (const Arithmetic& arithmetic : looser_than(declared)) {
    if (found) break;
    oracle.judge_by(arithmetic);
    if (std::ranges::none_of(check_halves(oracle, pass, results), &CheckResult::failed) && !blind_spot(oracle, pass))
      found = arithmetic;
  }
  oracle.judge_by(declared);
  return found;
}

std::string advice(Arithmetic declared, Arithmetic explaining, const VariantSpec& variant) {
  const bool sums = explaining.accumulate != declared.accumulate;
  const char* key = sums ? "accumulate" : "compute";
  const std::string_view type = name_of((sums ? explaining.accumulate : explaining.compute).value());
  const std::array<std::string, 3> spellings{
      fmt::format(R"("{0}": "{1}" in the experiment, or .{0}("{1}") on the variant)", key, type),
      fmt::format(R"({}="{}")", key, type), fmt::format("--{} {}", key, type)};
  const std::string& words = spellings.at(static_cast<std::size_t>(variant.declaring));
  return fmt::format(". This is within what {} {} allows. If the kernel uses that, say {}", type,
                     sums ? "accumulation" : "arithmetic", words);
}

}  // namespace

std::vector<CheckResult> check_values(Oracle& oracle, const GuardedCaller& caller, const FirstRun& first) {
  const Pass pass = caller.pass();
  std::vector<CheckResult> halves = check_halves(oracle, pass, first.results);
  for (CheckResult& half : halves) add_error_map(oracle, first.results, half);
  const auto failed = std::ranges::find_if(halves, &CheckResult::failed);
  if (failed == halves.end() || std::ranges::any_of(halves, is_beyond_rounding)) return halves;
  if (const auto explaining = arithmetic_that_explains(oracle, pass, first.results))
    failed->detail += advice(oracle.arithmetic(), *explaining, caller.variant());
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
