#include "harness/check/checks.hpp"

namespace assay {

FirstRun run_checks(Oracle& oracle, const Rig& rig, const Action& inspect, std::vector<CheckResult>& checks) {
  const bool train = rig.pass() == Pass::train;
  rig.run();
  FirstRun first{rig.results(oracle.sample()), rig.hashes()};
  inspect();

  checks.push_back(check_tolerance(oracle, first));
  if (train) checks.push_back(check_gradient(oracle, first));
  first.right = std::ranges::none_of(checks, &CheckResult::failed);
  if (!oracle.experiment().expect.empty()) checks.push_back(check_expected(oracle, first));
  checks.push_back(check_sensitivity(oracle, rig.pass()));
  if (train) checks.push_back(oracle.finite_difference());

  checks.push_back(check_memory(oracle, rig, first));
  if (checks.back().failed()) return first;  // The inputs may no longer be what the truth is for

  if (train) checks.push_back(check_forward_backward(oracle, rig, first));
  if (!rig.op().backward_reference && !rig.op().invariants.empty()) checks.push_back(check_invariants(oracle, rig));
  if (rig.variant().deterministic) checks.push_back(check_determinism(rig, first));
  if (first.right && !rig.overwriters().empty()) checks.push_back(check_in_place(oracle, rig));
  if (first.right && rig.device().is_gpu()) checks.push_back(check_stream(oracle, rig, first));
  return first;
}

}  // namespace assay
