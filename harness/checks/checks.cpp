#include "harness/checks/checks.hpp"
#include "harness/sweep/targeted_edges.hpp"

namespace assay {

bool is_size_edge(const Experiment& experiment, const Declaration& op) {
  return experiment.from_edge_sweep && op.max_elements() > max_small_elements;
}

FirstRun run_checks(Oracle& oracle, const GuardedCaller& caller, const Action& inspect, CaseRecord& record) {
  const bool train = caller.pass() == Pass::train;
  const VariantSpec& variant = caller.variant();
  const bool size_only = is_size_edge(oracle.experiment(), oracle.op());
  if (oracle.is_costly() && !size_only) prime_with_second_values(oracle, caller);
  caller.run();
  FirstRun first{caller.results(oracle.sample()), caller.hashes()};
  inspect();

  for (CheckResult& half : check_values(oracle, caller, first)) record.add_check(std::move(half));
  first.right = record.passed();
  if (!oracle.experiment().expect.empty()) record.add_check(check_expected(oracle, first));
  record.add_check(check_sensitivity(oracle, caller.pass()));
  if (train && !size_only && !oracle.op().framework_reference) record.add_check(oracle.finite_difference());

  record.add_check(check_memory(oracle, caller, first));
  if (record.checks.back().failed()) return first;  // The inputs may no longer be what the truth is for

  if (first.right && oracle.sample().row_count()) record.add_check(check_every_row(oracle, caller, first));
  if (variant.deterministic && (!size_only || oracle.op().max_elements() <= max_thin_elements))
    record.add_check(check_determinism(caller, first));
  if (size_only) return first;

  if (train) record.add_check(check_forward_backward(oracle, caller, first));
  if (!caller.op().backward_reference && !caller.op().invariants.empty())
    record.add_check(check_invariants(oracle, caller));
  if (!first.right) return first;

  if (train && variant.backward && !variant.consumes_saved)
    record.add_check(check_second_backward(oracle, caller, first));
  if (!caller.overwriters().empty()) record.add_check(check_in_place(oracle, caller));
  if (caller.device().is_gpu() && !variant.inapplicable.contains("stream"))
    record.add_check(check_stream(oracle, caller, first));
  if (oracle.has_coarse_doubles()) record.add_check(check_full_precision(oracle, caller));
  return first;
}

}  // namespace assay
