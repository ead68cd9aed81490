// The checks that hold a variant against itself.

#include <fmt/format.h>

#include "harness/check/checks.hpp"
#include "harness/check/compare.hpp"
#include "harness/check/derivatives.hpp"

namespace assay {
namespace {

using Route = RunOptions::Route;

void follow_probe(Oracle& oracle, const Launcher& launcher, const Probe& probe, const FirstRun& first,
                  CheckResult& result) {
  if (!std::isfinite(probe.noise)) return;
  const TensorSpec& input = *probe.input;
  const auto forward_at = [&](const Tensor& value) {
    const RunOptions forward{.route = Route::forward_only};
    launcher.inputs().put(oracle.sample(), input, value);
    launcher.run(forward);
    return launcher.results(oracle.sample(), forward);
  };
  const TensorSet above = forward_at(probe.above);
  const TensorSet below = forward_at(probe.below);
  launcher.inputs().put(oracle.sample(), input, oracle.truth().inputs[input.index]);

  double change = -probe.curvature;
  for (std::size_t i = 0; i < probe.weights.size(); ++i) {
    if (probe.weights[i]) change += weighted_change(probe.weights[i], above[i], below[i], oracle.site());
  }
  const double predicted = weighted_change(first.results[input.partner], probe.above, probe.below, oracle.site());
  const double allowed = probe.noise + 1e-12 * (std::abs(predicted) + std::abs(probe.curvature));
  if (std::abs(change - predicted) <= allowed) return;
  result.fail(
      fmt::format("along a direction in {} the forward pass changes by {:.7g}, but d_{} predicts {:.7g} (bound {:.3g})",
                  input.name, change, input.name, predicted, allowed));
}

/// The bound in force, spelt out for each element.
HostTensor bound_tensor(Oracle& oracle, const TensorSpec& output) {
  const Truth& truth = oracle.truth();
  const Bound bound = oracle.bound(truth, output);
  return changed(truth.values[output.index], [&](double value, std::int64_t i) { return bound.at(i, value); });
}

void hold_to_invariants(Oracle& oracle, const Launcher& launcher, CheckResult& result) {
  if (launcher.op().invariants.empty()) return;
  const RunOptions options{.diagnostics = true};
  launcher.run(options);
  const TensorSet results = launcher.results(oracle.sample(), options);
  TensorSet bounds(results.size());
  Call::State state(launcher.op(), launcher.pass());
  TensorSet inputs = oracle.truth().inputs;
  for (const TensorSpec* input : launcher.op().inputs(launcher.pass())) {
    state.tensors[input->index] = inputs[input->index] = converted(inputs[input->index], widened(input->type));
  }
  for (const TensorSpec* output : launcher.written(options)) {
    const int i = output->index;
    const bool untouched =
        output->diagnostic && launcher.device().find({launcher.output(*output), first_poison}, {}).count ==
                                  in_whole_bytes(launcher.output(*output)).size();
    if (!untouched) state.tensors[i] = results[i];
    if (!output->diagnostic && is_float(output->type)) state.bounds[i] = bounds[i] = bound_tensor(oracle, *output);
  }
  for (const auto& [name, objection] : launcher.op().invariants) {
    if (const auto found = objection(Call(state))) result.fail(fmt::format("not so that {}: {}", name, *found));
  }
}

}  // namespace

CheckResult check_forward_backward(Oracle& oracle, const Launcher& launcher, const FirstRun& first) {
  CheckResult result{"forward_backward"};
  hold_to_invariants(oracle, launcher, result);
  if (first.right && launcher.variant().fused && launcher.variant().backward) {
    launcher.run({.route = Route::separate});
    if (launcher.hashes() != first.hashes) {
      compare_all(oracle, launcher.results(oracle.sample()), oracle.truth(),
                  "from separate forward and backward calls, ", result);
    }
  }
  if (const auto damage = launcher.damage()) result.fail(*damage);  // Before the probes put the inputs back
  if (oracle.is_costly())
    return result;  // Both halves have been held to the reference, of which a probe takes two runs
  for (const Probe& probe : oracle.probes()) follow_probe(oracle, launcher, probe, first, result);
  return result;
}

CheckResult check_second_backward(Oracle& oracle, const Launcher& launcher, const FirstRun& first) {
  CheckResult found;
  launcher.run({.route = Route::separate});
  launcher.run({.route = Route::backward_again});
  require_still_right(oracle, launcher, first, "", found);
  CheckResult result{"second_backward"};
  if (!found.failed()) return result;
  result.warn(
      fmt::format("a second backward call after one forward call is wrong: {}. If it is meant to use up what forward "
                  "left, declare consumes_saved on the variant",
                  found.detail));
  return result;
}

CheckResult check_invariants(Oracle& oracle, const Launcher& launcher) {
  CheckResult result{"invariants"};
  hold_to_invariants(oracle, launcher, result);
  return result;
}

}  // namespace assay
