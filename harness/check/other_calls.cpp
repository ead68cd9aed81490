// The checks that call a variant again on other values, or at other addresses.

#include "harness/check/checks.hpp"
#include "harness/check/compare.hpp"
#include "harness/check/footprint.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

void put_floats(const Oracle& oracle, const Launcher& launcher, const TensorSet& inputs) {
  for (const TensorSpec* input : launcher.op().inputs(launcher.pass())) {
    if (is_float(input->type)) launcher.inputs().put(oracle.sample(), *input, inputs[input->index]);
  }
}

void put_second_values(Oracle& oracle, const Launcher& launcher) {
  launcher.inputs().mark_changed();
  put_floats(oracle, launcher, oracle.second_inputs());
  // Integers go whole, since those of one row may depend on shared ones.
  for (const TensorSpec* input : launcher.op().inputs(launcher.pass())) {
    const Tensor& whole = oracle.second_host_inputs()[input->index];
    if (!is_float(input->type) && whole)
      launcher.device().copy(launcher.inputs()[input->index].data(), whole.data(), whole.bytes());
  }
}

bool all_outputs_moved(const Launcher& launcher, const FirstRun& first) {
  const std::vector<std::uint64_t> hashes = launcher.hashes();
  for (std::size_t i = 0; const TensorSpec* output : launcher.written()) {
    if (hashes[i] == first.hashes[i] && output->bytes() > 0) return false;
    ++i;
  }
  return true;
}

}  // namespace

void prime_with_second_values(Oracle& oracle, const Launcher& launcher, const RunOptions& options) {
  put_second_values(oracle, launcher);
  launcher.run(options);
  launcher.inputs().load();
}

CheckResult check_after_timing(Oracle& oracle, const Launcher& launcher, const FirstRun& first, const Action& replay) {
  CheckResult result{"after_timing"};
  launcher.run({.as_timed = true, .replay = replay});
  require_still_right(oracle, launcher, first, "after many calls, ", result);
  if (const auto damage = launcher.damage()) result.fail(*damage);

  put_second_values(oracle, launcher);
  launcher.run({.as_timed = true, .replay = replay});
  // After a priming call, the first run has shown that values aren't kept. It is left to see that all outputs moved.
  if (!oracle.is_costly() || !all_outputs_moved(launcher, first)) {
    compare_all(oracle, launcher.results(oracle.sample()), oracle.second_truth(),
                "with new values at the same addresses, ", result);
  }
  return result;
}

CheckResult check_other_addresses(Oracle& oracle, const Launcher& launcher, const FirstRun& first) {
  CheckResult result{"other_addresses"};
  const double needed = buffer_bytes(launcher.op(), oracle.experiment().widest_pass(), launcher.pass()) +
                        static_cast<double>(launcher.scratch_bytes());
  // The host's figure is its whole memory, which also holds the first buffers and the reference.
  if (needed * (launcher.device().is_gpu() ? 1.1 : 4) > static_cast<double>(launcher.device().free_bytes())) {
    result.warn("skipped for size: a second copy of the tensors needs " + bytes_text(needed));
    return result;
  }
  const DeviceInputs inputs = launcher.inputs().second_copy();
  Launcher moved(inputs, launcher.variant(), launcher.pass());
  if (const auto objection = moved.accept()) {
    result.warn("the variant declined the same case at other addresses: " + *objection);
    return result;
  }
  moved.run();
  require_still_right(oracle, moved, first, "with the tensors at other addresses, ", result);
  return result;
}

CheckResult check_full_precision(Oracle& oracle, const Launcher& launcher) {
  CheckResult result{"full_precision"};
  put_floats(oracle, launcher, oracle.full_precision_truth().inputs);
  launcher.run();
  compare_all(oracle, launcher.results(oracle.sample()), oracle.full_precision_truth(),
              "on values that use all the bits of f64, ", result);
  put_floats(oracle, launcher, oracle.truth().inputs);
  return result;
}

}  // namespace assay
