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

CheckResult check_priming_call(Oracle& oracle, const GuardedCaller& caller, const Written& priming) {
  CheckResult result{"first_call"};
  if (caller.hashes() == priming.hashes) return result;
  // The first truth's bounds are near enough to show whether the second is worth computing.
  CheckResult against_last;
  const TensorSet last = caller.results(oracle.sample());
  for (const TensorSpec* output : caller.written()) {
    const int i = output->index;
    compare(oracle, oracle.truth(), *output, priming.results[i],
            oracle.executor().converted(last[i], widened(output->type)), "", against_last);
  }
  if (against_last.failed())
    compare_all(oracle, priming.results, oracle.second_truth(), "in its very first call, on other values, ", result);
  return result;
}

CheckResult check_first_call(Oracle& oracle, const GuardedCaller& caller, const FirstRun& first) {
  CheckResult result{"first_call"};
  caller.recall_first_call();
  require_still_right(oracle, caller, first, "later calls are right, but in its very first call, ", result);
  if (result.failed()) result.detail += ". An autotuner that repeats an in-place kernel needs `restore_value`";
  return result;
}

CheckResult check_after_timing(Oracle& oracle, const GuardedCaller& caller, const FirstRun& first,
                               const Action& replay) {
  CheckResult result{"after_timing"};
  caller.run({.as_timed = true, .replay = replay});
  require_still_right(oracle, caller, first, "after many calls, ", result);
  if (const auto damage = caller.damage()) result.fail(*damage);

  const bool had_failed = result.failed();
  put_second_values(oracle, caller);
  caller.run({.as_timed = true, .replay = replay});
  // After a priming call, the first run has shown that values aren't kept. It is left to see that all outputs moved.
  if (!oracle.is_costly() || !all_outputs_moved(caller, first)) {
    compare_all(oracle, caller.results(oracle.sample()), oracle.second_truth(),
                "with new values at the same addresses, ", result);
    if (result.failed() && !had_failed && caller.op().is_temporary &&
        caller.variant().declaring == VariantSpec::Declaring::by_keyword)
      result.detail += ". If an argument's values obey a rule, such as symmetry, mark it with assay.fixed";
  }
  return result;
}

CheckResult check_other_addresses(Oracle& oracle, const GuardedCaller& caller, const FirstRun& first) {
  CheckResult result{"other_addresses"};
  const double needed = buffer_bytes(caller.op(), oracle.experiment().widest_pass(), caller.pass()) +
                        static_cast<double>(caller.scratch_bytes());
  // The host's figure is its whole memory, which also holds the first buffers and the reference.
  if (!caller.device().has_room_for(needed * (caller.device().is_gpu() ? 1.1 : 4))) {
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
