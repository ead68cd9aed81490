// The checks that hold a variant against itself.

#include <fmt/format.h>

#include "harness/checks/checks.hpp"
#include "harness/checks/compare.hpp"
#include "harness/checks/derivatives.hpp"

namespace assay {
namespace {

using Route = RunOptions::Route;

void follow_probe(Oracle& oracle, const GuardedCaller& caller, const Probe& probe, const FirstRun& first,
                  CheckResult& result) {
  if (!std::isfinite(probe.noise)) return;
  const TensorSpec& input = *probe.input;
  const auto forward_at = [&](const Tensor& value) {
    const RunOptions forward{.route = Route::forward_only};
    caller.inputs().put(oracle.sample(), input, value);
    caller.run(forward);
    return caller.results(oracle.sample(), forward);
  };
  const TensorSet above = forward_at(probe.above);
  const TensorSet below = forward_at(probe.below);
  caller.inputs().put(oracle.sample(), input, oracle.truth().inputs[input.index]);

  double change = -probe.curvature;
  for (std::size_t i = 0; i < probe.weights.size(); ++i) {
    if (probe.weights[i]) change += weighted_change(probe.weights[i], above[i], below[i], oracle.executor());
  }
  const double predicted = weighted_change(first.results[input.partner], probe.above, probe.below, oracle.executor());
  const double allowed = probe.noise + 1e-12 * (std::abs(predicted) + std::abs(probe.curvature));
  if (std::abs(change - predicted) <= allowed) return;
  result.fail(
      fmt::format("along a direction in {} the forward pass changes by {:.7g}, but d_{} predicts {:.7g} (bound {:.3g})",
                  input.name, change, input.name, predicted, allowed));
}

void hold_to_invariants(Oracle& oracle, const GuardedCaller& caller, CheckResult& result) {
  if (caller.op().invariants.empty()) return;
  const RunOptions options{.diagnostics = true};
  caller.run(options);
  const TensorSet results = caller.results(oracle.sample(), options);
  TensorSet bounds(results.size());
  Call::State state(caller.op(), caller.pass());
  TensorSet inputs = oracle.truth().inputs;
  for (const TensorSpec* input : caller.op().inputs(caller.pass())) {
    state.tensors[input->index] = inputs[input->index] = converted(inputs[input->index], widened(input->type));
  }
  for (const TensorSpec* output : caller.written(options)) {
    const int i = output->index;
    const bool untouched =
        output->diagnostic && caller.device().find({caller.output(*output), first_poison}, {}).count ==
                                  in_whole_bytes(caller.output(*output)).size();
    if (!untouched) state.tensors[i] = results[i];
    if (!output->diagnostic && is_float(output->type)) state.bounds[i] = bounds[i] = oracle.bounds_on_host(*output);
  }
  for (const auto& [name, objection] : caller.op().invariants) {
    if (const auto found = objection(Call(state))) result.fail(fmt::format("not so that {}: {}", name, *found));
  }
}

}  // namespace

CheckResult check_forward_backward(Oracle& oracle, const GuardedCaller& caller, const FirstRun& first) {
  CheckResult result{"forward_backward"};
  hold_to_invariants(oracle, caller, result);
  if (first.right && caller.variant().fused && caller.variant().backward) {
    caller.run({.route = Route::separate});
    if (caller.hashes() != first.hashes) {
      compare_all(oracle, caller.results(oracle.sample()), oracle.truth(), "from separate forward and backward calls, ",
                  result);
    }
  }
  if (const auto damage = caller.damage()) result.fail(*damage);  // Before the probes put the inputs back
  if (oracle.is_costly())
    return result;  // Both halves have been held to the reference, of which a probe takes two runs
  for (const Probe& probe : oracle.probes()) follow_probe(oracle, caller, probe, first, result);
  return result;
}

CheckResult check_invariants(Oracle& oracle, const GuardedCaller& caller) {
  CheckResult result{"invariants"};
  hold_to_invariants(oracle, caller, result);
  return result;
}

}  // namespace assay
