// The checks of how a variant behaves: what it touches, where it runs, and whether it stays right.

#include <fmt/format.h>

#include "harness/checks/checks.hpp"
#include "harness/checks/compare.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

/// Outputs that still held the poison somewhere after the first run, which a right value might too.
struct Suspect {
  const TensorSpec* output;
  std::shared_ptr<std::byte> copy;
};

std::vector<Suspect> find_suspects(const GuardedCaller& caller) {
  std::vector<Suspect> suspects;
  for (const TensorSpec* output : caller.written()) {
    if (output->is_read() || caller.device().find({caller.output(*output), first_poison}, {}).count == 0) continue;
    suspects.push_back({output, caller.device().allocate(output->bytes())});
    caller.device().copy(suspects.back().copy.get(), caller.output(*output).data(), output->bytes());
  }
  return suspects;
}

void require_no_damage(const GuardedCaller& caller, CheckResult& result) {
  if (const auto damage = caller.damage()) result.fail(*damage);
}

/// A variant's own outputs can't be wiped after work that ran early, so that work finds NaN in its inputs instead.
Action withhold_inputs(Oracle& oracle, const GuardedCaller& caller) {
  Device& device = caller.device();
  // Loading a kernel or growing a memory pool would wait for the held stream. With other values, the pool then holds no
  // right results that work which ends late could pass with.
  prime_with_second_values(oracle, caller, {.as_timed = true});
  std::vector<std::pair<Tensor, std::shared_ptr<std::byte>>> withheld;
  for (const TensorSpec* input : caller.op().inputs(caller.pass())) {
    if (!is_float(input->type) || input->bytes() == 0) continue;
    const auto& [tensor, copy] = withheld.emplace_back(caller.inputs()[input->index], device.allocate(input->bytes()));
    device.copy(copy.get(), tensor.data(), tensor.bytes());
    device.fill(tensor.data(), first_poison, tensor.bytes());
  }
  device.finish();
  return [&device, withheld] {
    for (const auto& [tensor, copy] : withheld) device.copy(tensor.data(), copy.get(), tensor.bytes());
  };
}

}  // namespace

void require_still_right(Oracle& oracle, const GuardedCaller& caller, const FirstRun& first, std::string_view context,
                         CheckResult& result) {
  if (!first.right || caller.hashes() == first.hashes) return;
  compare_all(oracle, caller.results(oracle.sample()), oracle.truth(), context, result);
}

CheckResult check_memory(Oracle& oracle, const GuardedCaller& caller, const FirstRun& first) {
  CheckResult result{"memory"};
  if (const auto breach = caller.breach()) result.fail(*breach);
  const std::vector<Suspect> suspects = find_suspects(caller);
  if (const auto reuse = undeclared_reuse(caller)) result.fail(*reuse);  // Now, since a second call could undo it
  caller.run({.poison = second_poison});
  require_no_damage(caller, result);
  for (const auto& [output, copy] : suspects) {
    const Tensor earlier(copy.get(), output->type, output->shape);
    const Matches unwritten = caller.device().find({caller.output(*output), second_poison}, {earlier, first_poison});
    if (unwritten.count == 0) continue;
    const std::int64_t per_unit = earlier.size() / in_whole_bytes(earlier).size();
    result.fail(fmt::format("{} of {} elements were never written, the first being {}", per_unit * unwritten.count,
                            earlier.size(), element_text(output->name, output->shape, per_unit * unwritten.first)));
  }
  require_still_right(oracle, caller, first,
                      "on a second call, with other contents in the outputs, the workspace and around the inputs, ",
                      result);
  return result;
}

CheckResult check_in_place(Oracle& oracle, const GuardedCaller& caller) {
  CheckResult result{"in_place"};
  caller.run({.in_place = true});
  compare_all(oracle, caller.results(oracle.sample()), oracle.truth(), "run in place, ", result);
  require_no_damage(caller, result);
  return result;
}

CheckResult check_determinism(const GuardedCaller& caller, const FirstRun& first) {
  constexpr int runs = 4;
  CheckResult result{"determinism"};
  for (int run = 0; run < runs && !result.failed(); ++run) {
    caller.run();
    const std::vector<std::uint64_t> hashes = caller.hashes();
    const auto differing = std::ranges::mismatch(hashes, first.hashes).in1;
    if (differing == hashes.end()) continue;
    result.fail(
        fmt::format("the variant claims to be deterministic, but {} differs between two runs on the same inputs",
                    caller.written()[differing - hashes.begin()]->name));
  }
  return result;
}

CheckResult check_stream(Oracle& oracle, const GuardedCaller& caller, const FirstRun& first) {
  // The poisoning waits on the held stream. Work that isn't ordered behind it runs early and is wiped out.
  constexpr double head_start_seconds = 0.001;
  CheckResult result{"stream"};
  const Action restore_inputs = caller.variant().is_in_framework() ? withhold_inputs(oracle, caller) : [] {};
  caller.device().run_held(
      [&] {
        restore_inputs();
        caller.queue({.as_timed = true});
      },
      head_start_seconds);
  caller.arrange_outputs();
  require_still_right(oracle, caller, first,
                      "some work is not ordered with the given stream: with that stream delayed, ", result);

  // Work that starts in order but ends on another stream is a race, which capture finds without having to lose it.
  const bool captures = !result.failed() && !caller.variant().inapplicable.contains("capture");
  const Device::Capture captured = captures ? caller.device().capture(caller.bare_call()) : Device::Capture{};
  if (captured.left_work_unjoined) {
    result.fail("work forked to another stream is never joined back, so it may outlast the given stream");
  }
  if (const auto version = captured.older_ptx) {
    result.warn(
        fmt::format("a kernel runs from PTX for compute_{}, without this GPU's newer instructions; "
                    "build it with -DCMAKE_CUDA_ARCHITECTURES=native",
                    *version));
  }
  caller.device().finish();
  return result;
}

}  // namespace assay
