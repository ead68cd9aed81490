// Under programmatic dependent launch a kernel starts while the one before it still runs, and must wait before it reads
// what that one writes.

#include <span>

#include "harness/checks/checks.hpp"

namespace assay {
namespace {

/// Weights may be fetched early on purpose. These are the inputs that have the output's rows, or else the first.
std::vector<const TensorSpec*> activations_of(const Declaration& op) {
  std::vector<const TensorSpec*> floats = op.inputs(Pass::forward);
  std::erase_if(floats, [](const TensorSpec* each) {
    return !is_float(each->type) || each->fixed || each->is_strided() || each->shape.empty() || each->bytes() == 0;
  });
  const Shape& output = op.outputs(Pass::forward).front()->shape;
  const auto has_rows = [&](const TensorSpec* each) { return !output.empty() && each->shape[0] == output[0]; };
  const auto first = std::ranges::find_if(floats, has_rows);
  if (floats.empty()) return {};
  const TensorSpec& main = first == floats.end() ? *floats.front() : **first;
  const bool is_square = main.shape.size() == 2 && main.shape[0] == main.shape[1];  // As its weights may be
  std::erase_if(floats,
                [&](const TensorSpec* each) { return each != &main && (each->shape != main.shape || is_square); });
  return floats;
}

}  // namespace

CheckResult check_dependent_launch(Oracle& oracle, const GuardedCaller& caller, const FirstRun& first) {
  constexpr std::size_t max_bytes = 1 << 16;  // The blocks that start early read the start
  Device& device = caller.device();
  std::vector<std::shared_ptr<std::byte>> kept;
  LateCopies copies;
  for (const TensorSpec* input : activations_of(caller.op())) {
    if (copies.count == LateCopies::capacity) break;
    const std::size_t bytes = std::min(input->bytes(), max_bytes);
    copies.spans[copies.count++] = {static_cast<std::byte*>(caller.as_given(*input).data()),
                                    kept.emplace_back(device.allocate(bytes)).get(), bytes};
  }
  const Action write_late = [&] {
    for (const LateCopies::Span& span : std::span(copies.spans, copies.count)) {
      device.copy(span.source, span.target, span.bytes);
      device.fill(span.target, first_poison, span.bytes);
    }
    device.copy_late(copies);
  };
  device.copy_late({});  // Loading the kernel would wait for the held stream
  device.run_held([&] { caller.queue({.as_timed = true, .just_before = write_late}); }, 0);
  caller.arrange_outputs();
  CheckResult result{"dependent_launch"};
  require_still_right(oracle, caller, first,
                      "a kernel reads an input before it waits for the one before it (griddepcontrol.wait): behind a "
                      "kernel that signals early and writes late, ",
                      result);
  return result;
}

}  // namespace assay
