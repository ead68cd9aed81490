// The checks of the bound itself: whether it could tell a wrong result from a right one.

#include <fmt/format.h>

#include "harness/bounds/comparison_tasks.hpp"
#include "harness/checks/checks.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

Reach reach_of(Oracle& oracle, const TensorSpec& output, const Bound& bound) {
  const Tensor& truth = oracle.truth().values[output.index];
  const double change = is_float(output.type) ? rounding_of(output.type).sensitivity : 1;
  return oracle.executor().fold(truth.size(), FindReach{truth, bound, change});
}

bool on_default_data(const Experiment& experiment, const Declaration& op) {
  return experiment.inputs.empty() &&
         std::ranges::all_of(op.params, [](const ParamSpec& param) { return param.value == param.fallback; });
}

void note_loose_bound(Oracle& oracle, const TensorSpec& output, const Reach& reach, CheckResult& result) {
  // A few values can all cancel to near zero by chance. This many can't.
  constexpr std::int64_t beyond_chance = 16;
  const Truth& truth = oracle.truth();
  const double factor = 1 + rounding_of(output.type).sensitivity;
  const std::string accepted = fmt::format(
      "{} for {}", reach.rejects_zeros ? fmt::format("the truth scaled by {}", factor) : "all zeros", output.name);
  if (oracle.experiment().settings.tolerance.of(output.name)) {
    const Bound own(output, truth.magnitudes[output.index], oracle.allowance(truth, output, {}));
    const bool blinds = !reach.rejects_zeros && reach_of(oracle, output, own).rejects_zeros;
    result.note(blinds ? CheckResult::Status::fail : CheckResult::Status::warn,
                "the config's tolerance accepts " + accepted);
  } else if (reach.non_zero >= beyond_chance && on_default_data(oracle.experiment(), oracle.op())) {
    result.fail("the op's bound is too loose: on its default data it accepts " + accepted);
  } else {
    result.warn("the data is ill-conditioned: the bound accepts " + accepted);
  }
}

}  // namespace

std::optional<std::string> blind_spot(Oracle& oracle, Pass pass, const std::map<std::string, double>& resolutions) {
  const Truth& truth = oracle.truth();
  std::optional<std::string> all_zeros;
  bool has_signal = false;
  for (const TensorSpec* output : oracle.op().outputs(pass)) {
    if (truth.values[output->index].size() == 0) continue;
    const Reach reach = reach_of(oracle, *output, oracle.bound(truth, *output));
    has_signal = has_signal || !reach.is_all_zeros();
    all_zeros = fmt::format(
        "the true {} is all zeros, mere rounding noise or NaN, so this data can't tell right from wrong", output->name);
    if (reach.non_zero == 0 || !is_float(output->type) || oracle.experiment().settings.tolerance.of(output->name))
      continue;
    const auto found = resolutions.find(output->name);
    const bool is_known = found != resolutions.end();
    // A sum that is declared so coarse may be noise in any one element, which no statistic shows.
    const bool is_resolved =
        is_known && found->second <= model::useless_without_bound && !oracle.arithmetic().accumulate;
    if (reach.is_mostly_blind() && !is_resolved)
      return fmt::format(
          "on this data, rounding in the declared arithmetic could be as large as {} itself, so the bound accepts {}{}",
          output->name, reach.rejects_zeros ? "zeros nearly everywhere" : "all zeros",
          is_narrow(oracle.arithmetic().compute.value_or(Compute::f32))
              ? R"(. If the kernel computes in f32, give it the compute "f32")"
              : "");
    // No check could ask more of a coarse type than its own spacing.
    if (is_known && found->second > std::max(model::useless_resolution, 2 * rounding_of(output->type).ulp))
      return fmt::format("on this data, rounding is so large that {} could be off by {} and pass", output->name,
                         ratio_text(found->second));
  }
  return has_signal ? std::nullopt : all_zeros;
}

CheckResult check_sensitivity(Oracle& oracle, Pass pass) {
  CheckResult result{"sensitivity"};
  const Truth& truth = oracle.truth();
  for (const TensorSpec* output : oracle.op().outputs(pass)) {
    const Tensor& values = truth.values[output->index];
    if (!is_float(output->type) || values.size() == 0) continue;
    const Reach reach = reach_of(oracle, *output, oracle.bound(truth, *output, {}));
    if (reach.is_all_zeros())
      result.warn(
          fmt::format("the true {} is all zeros or NaN, so this data can't tell right from wrong there", output->name));
    if (reach.non_zero > 0 && !reach.rejects_scaled) note_loose_bound(oracle, *output, reach, result);
  }
  const auto is_integer = [](const TensorSpec* output) { return !is_float(output->type); };
  if ((oracle.arithmetic().is_declared() && oracle.experiment().from_edge_sweep) ||
      std::ranges::all_of(oracle.op().outputs(pass), is_integer)) {
    if (const auto reason = blind_spot(oracle, pass)) result.warn(*reason);
  }
  return result;
}

}  // namespace assay
