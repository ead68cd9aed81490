// The checks that hold one run's values to the truth, and the check of the bound itself.

#include <fmt/format.h>

#include "harness/check/checks.hpp"
#include "harness/check/compare.hpp"

namespace assay {
namespace {

CheckResult check_half(const char* name, Oracle& oracle, const FirstRun& first, bool backward) {
  CheckResult result{name};
  const Truth& truth = oracle.truth();
  for (const TensorSpec& output : oracle.op().tensors) {
    const int i = output.index;
    if (output.is_backward() != backward || !first.results[i] || !truth.values[i]) continue;
    result.outputs[output.name] = compare(oracle, truth, output, first.results[i], truth.values[i], "", result);
  }
  return result;
}

struct Reach {
  std::int64_t non_zero = 0;
  bool rejects_zeros = false;
  bool rejects_scaled = false;

  void merge(const Reach& part) {
    non_zero += part.non_zero;
    rejects_zeros = rejects_zeros || part.rejects_zeros;
    rejects_scaled = rejects_scaled || part.rejects_scaled;
  }
};

Reach reach_of(const Tensor& truth, const Bound& bound, double change) {
  const double* values = truth.data<double>();
  return parallel_fold<Reach>(truth.size(), [&](Reach& reach, std::int64_t i) {
    const double size = std::abs(values[i]);
    if (size == 0 || !std::isfinite(size)) return;
    const double allowed = bound.at(i, size);
    reach.merge({1, size > allowed, size * change > allowed});
  });
}

bool on_default_data(const Experiment& experiment, const Declaration& op) {
  return experiment.inputs.empty() &&
         std::ranges::all_of(op.params, [](const ParamSpec& param) { return param.value == param.fallback; });
}

}  // namespace

CheckResult check_tolerance(Oracle& oracle, const FirstRun& first) {
  return check_half("tolerance", oracle, first, false);
}
CheckResult check_gradient(Oracle& oracle, const FirstRun& first) {
  return check_half("gradient", oracle, first, true);
}

CheckResult check_expected(Oracle& oracle, const FirstRun& first) {
  CheckResult result{"expected"};
  const Truth& truth = oracle.truth();
  for (const TensorSpec& output : oracle.op().tensors) {
    const Tensor& expected = oracle.expected()[output.index];
    if (!oracle.experiment().expect.contains(output.name)) continue;
    if (!expected || !first.results[output.index]) {
      // Where the experiment also has the train pass, that case compares it.
      if (output.is_backward() && oracle.experiment().widest_pass() == Pass::train) continue;
      result.warn(fmt::format("{} was not compared, since this pass doesn't compute it{}", output.name,
                              output.is_backward() ? "; add \"train\" to \"passes\"" : ""));
      continue;
    }
    compare(oracle, truth, output, truth.values[output.index], expected, "the reference's ", result);
    compare(oracle, truth, output, first.results[output.index], expected, "the variant's ", result);
  }
  return result;
}

CheckResult check_sensitivity(Oracle& oracle, Pass pass) {
  // A few values can all cancel to near zero by chance. This many can't.
  constexpr std::int64_t beyond_chance = 16;
  CheckResult result{"sensitivity"};
  const Truth& truth = oracle.truth();
  const bool overridden = oracle.experiment().settings.tolerance.has_value();
  for (const TensorSpec* output : oracle.op().outputs(pass)) {
    if (!is_float(output->type)) continue;
    const Tensor& values = truth.values[output->index];
    const double change = rounding_of(output->type).sensitivity;
    const Reach reach = reach_of(values, oracle.bound(truth, *output), change);
    if (reach.non_zero == 0 || reach.rejects_scaled) continue;

    const std::string accepted =
        fmt::format("{} for {}", reach.rejects_zeros ? fmt::format("the truth scaled by {}", 1 + change) : "all zeros",
                    output->name);
    if (overridden) {
      const bool blinds =
          !reach.rejects_zeros && reach_of(values, {truth.bounds[output->index], {}}, change).rejects_zeros;
      result.note(blinds ? CheckResult::Status::fail : CheckResult::Status::warn,
                  "the config's tolerance accepts " + accepted);
    } else if (reach.non_zero >= beyond_chance && on_default_data(oracle.experiment(), oracle.op())) {
      result.fail("the op's bound is too loose: on its default data it accepts " + accepted);
    } else {
      result.note(CheckResult::Status::warn, "the data is ill-conditioned: the bound accepts " + accepted);
    }
  }
  return result;
}

}  // namespace assay
