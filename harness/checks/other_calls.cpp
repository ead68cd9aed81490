// The checks that call a variant again on other values, or at other addresses.

#include "harness/checks/checks.hpp"
#include "harness/checks/compare.hpp"
#include "harness/launch/footprint.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

void put_floats(const Oracle& oracle, const GuardedCaller& caller, const TensorSet& inputs) {
  for (const TensorSpec* input : caller.op().inputs(caller.pass())) {
    if (is_float(input->type)) caller.inputs().put(oracle.sample(), *input, inputs[input->index]);
  }
}

void put_second_values(Oracle& oracle, const GuardedCaller& caller) {
  caller.inputs().mark_changed();
  put_floats(oracle, caller, oracle.second_inputs());
  // Integers go whole, since those of one row may depend on shared ones.
  for (const TensorSpec* input : caller.op().inputs(caller.pass())) {
    const Tensor& whole = oracle.second_host_inputs()[input->index];
    if (!is_float(input->type) && whole)
      caller.device().copy(caller.inputs()[input->index].data(), whole.data(), whole.bytes());
  }
}

bool all_outputs_moved(const GuardedCaller& caller, const FirstRun& first) {
  const std::vector<std::uint64_t> hashes = caller.hashes();
  for (std::size_t i = 0; const TensorSpec* output : caller.written()) {
    if (hashes[i] == first.hashes[i] && output->bytes() > 0) return false;
    ++i;
  }
  return true;
}

}  // namespace

TensorSet results_on(const TensorSet& inputs, const Oracle& oracle, const GuardedCaller& caller) {
  caller.inputs().mark_changed();
  put_floats(oracle, caller, inputs);
  caller.run({.as_timed = true});
  return caller.results(oracle.sample());
}

void prime_with_second_values(Oracle& oracle, const GuardedCaller& caller, const RunOptions& options) {
  put_second_values(oracle, caller);
  caller.run(options);
  caller.inputs().load();
}

CheckResult check_after_timing(Oracle& oracle, const GuardedCaller& caller, const FirstRun& first,
                               const Action& replay) {
  CheckResult result{"after_timing"};
  caller.run({.as_timed = true, .replay = replay});
  require_still_right(oracle, caller, first, "after many calls, ", result);
  if (const auto damage = caller.damage()) result.fail(*damage);

  put_second_values(oracle, caller);
  caller.run({.as_timed = true, .replay = replay});
  // After a priming call, the first run has shown that values aren't kept. It is left to see that all outputs moved.
  if (!oracle.is_costly() || !all_outputs_moved(caller, first)) {
    compare_all(oracle, caller.results(oracle.sample()), oracle.second_truth(),
                "with new values at the same addresses, ", result);
  }
  return result;
}

CheckResult check_other_addresses(Oracle& oracle, const GuardedCaller& caller, const FirstRun& first) {
  CheckResult result{"other_addresses"};
  const double needed = buffer_bytes(caller.op(), oracle.experiment().widest_pass(), caller.pass()) +
                        static_cast<double>(caller.scratch_bytes());
  // The host's figure is its whole memory, which also holds the first buffers and the reference.
  if (needed * (caller.device().is_gpu() ? 1.1 : 4) > static_cast<double>(caller.device().free_bytes())) {
    result.warn("skipped for size: a second copy of the tensors needs " + bytes_text(needed));
    return result;
  }
  const DeviceInputs inputs = caller.inputs().second_copy();
  GuardedCaller moved(inputs, caller.variant(), caller.pass());
  if (const auto objection = moved.accept()) {
    result.warn("the variant declined the same case at other addresses: " + *objection);
    return result;
  }
  moved.run();
  require_still_right(oracle, moved, first, "with the tensors at other addresses, ", result);
  return result;
}

CheckResult check_full_precision(Oracle& oracle, const GuardedCaller& caller) {
  CheckResult result{"full_precision"};
  put_floats(oracle, caller, oracle.full_precision_truth().inputs);
  caller.run();
  compare_all(oracle, caller.results(oracle.sample()), oracle.full_precision_truth(),
              "on values that use all the bits of f64, ", result);
  put_floats(oracle, caller, oracle.truth().inputs);
  return result;
}

}  // namespace assay
