#include "harness/check/checks.hpp"
#include "harness/config/targeted_edges.hpp"

namespace assay {

bool is_size_edge(const Experiment& experiment, const Declaration& op) {
  return experiment.from_edge_sweep && op.max_elements() > max_small_elements;
}

FirstRun run_checks(Oracle& oracle, const Launcher& launcher, const Action& inspect, CaseRecord& record) {
  const bool train = launcher.pass() == Pass::train;
  const VariantSpec& variant = launcher.variant();
  const bool size_only = is_size_edge(oracle.experiment(), oracle.op());
  if (oracle.is_costly() && !size_only) prime_with_second_values(oracle, launcher);
  launcher.run();
  FirstRun first{launcher.results(oracle.sample()), launcher.hashes()};
  inspect();

  for (CheckResult& half : check_values(oracle, launcher, first)) record.add_check(std::move(half));
  first.right = record.passed();
  if (!oracle.experiment().expect.empty()) record.add_check(check_expected(oracle, first));
  record.add_check(check_sensitivity(oracle, launcher.pass()));
  if (train && !size_only && !oracle.op().hosted) record.add_check(oracle.finite_difference());

  record.add_check(check_memory(oracle, launcher, first));
  if (record.checks.back().failed()) return first;  // The inputs may no longer be what the truth is for

  if (first.right && oracle.sample().row_count()) record.add_check(check_every_row(oracle, launcher, first));
  if (variant.deterministic && (!size_only || oracle.op().max_elements() <= max_thin_elements))
    record.add_check(check_determinism(launcher, first));
  if (size_only) return first;

  if (train) record.add_check(check_forward_backward(oracle, launcher, first));
  if (!launcher.op().backward_reference && !launcher.op().invariants.empty())
    record.add_check(check_invariants(oracle, launcher));
  if (!first.right) return first;

  if (train && variant.backward && !variant.consumes_saved)
    record.add_check(check_second_backward(oracle, launcher, first));
  if (!launcher.overwriters().empty()) record.add_check(check_in_place(oracle, launcher));
  if (launcher.device().is_gpu() && !variant.inapplicable.contains("stream"))
    record.add_check(check_stream(oracle, launcher, first));
  if (oracle.has_coarse_doubles()) record.add_check(check_full_precision(oracle, launcher));
  return first;
}

}  // namespace assay
