#include "harness/engine/other_problems.hpp"

#include <fmt/format.h>

#include "harness/support/phase.hpp"
#include "harness/sweep/resizer.hpp"

namespace assay {
namespace {

/// `inspect` sees the outputs, unless the variant declines that problem.
void call_on(Experiment experiment, Pass pass, const GuardedCaller& own,
             const std::function<void(const GuardedCaller&)>& inspect) {
  experiment.expect.clear();
  Workload workload(std::move(experiment), own.device());
  const VariantSpec* declared = workload.op().find_variant(own.variant().name);
  if (declared == nullptr || !declared->space.first_with(own.variant().configuration)) return;
  VariantSpec variant = *declared;
  variant.configuration = own.variant().configuration;
  GuardedCaller caller(workload.inputs_on(own.device(), Guarding::guarded), variant, pass);
  const Phase phase(Phase::check);
  if (caller.accept()) return;
  caller.run();
  inspect(caller);
}

/// `count` of the `total` rows, from `first` on.
struct Part {
  std::int64_t first, count, total;

  /// Whether a tensor has no rows, or has them along its first axis.
  [[nodiscard]] bool fits(Shape whole, const Shape& part) const {
    if (whole == part) return true;
    if (whole.empty() || whole[0] % total != 0) return false;
    whole[0] = whole[0] / total * count;
    return whole == part;
  }

  [[nodiscard]] Tensor of(const Tensor& whole, const Shape& part) const {
    return whole.shape() == part ? whole : whole.rows(first * (whole.shape()[0] / total), part[0]);
  }
};

/// Empty unless that size is the batch: it cuts the first output, and any other tensor, along the first axis alone.
std::optional<Experiment> on_part(const Workload& workload, const GuardedCaller& own, const SizeAxis& axis, Part part) {
  Experiment experiment = workload.experiment();
  const Declaration& whole = workload.op();
  const Resizer resizer(experiment.op, experiment.dtype);
  const std::optional<Params> params = resizer.with(experiment.params, axis, {part.count});
  if (!params) return std::nullopt;
  const auto op = resizer.declared(*params);
  const TensorSpec& output = *whole.outputs(Pass::forward).front();
  const auto fits = [&](const TensorSpec& each) { return part.fits(each.shape, op->tensors[each.index].shape); };
  if (op->tensors.size() != whole.tensors.size() || op->tensors[output.index].shape == output.shape ||
      !std::ranges::all_of(whole.tensors, fits))
    return std::nullopt;
  experiment.params = *params;
  experiment.passes = {Pass::forward};
  experiment.inputs.clear();
  for (const TensorSpec* input : whole.inputs(Pass::forward)) {
    const Shape& shape = op->tensors[input->index].shape;
    experiment.inputs[input->name] = {
        .shape = shape, .place = input->name, .resident = part.of(own.inputs()[input->index], shape)};
  }
  return experiment;
}

void compare_part(const GuardedCaller& own, const GuardedCaller& few, Part part, CheckResult& result) {
  for (const TensorSpec* output : few.written()) {
    const Tensor& whole = own.output(own.op().tensors[output->index]);
    if (whole.shape() == output->shape) continue;
    if (own.device().hash(part.of(whole, output->shape)) == own.device().hash(few.output(*output))) continue;
    result.fail(fmt::format(
        "the variant claims to be batch invariant, but {}[{}:{}] has other bits in a batch of {} than in one of {}",
        output->name, part.first, part.first + part.count, part.count, part.total));
  }
}

}  // namespace

void call_on_a_larger_problem(const Workload& workload, const GuardedCaller& own) {
  Experiment larger = workload.experiment();
  larger.params = Resizer(larger.op, larger.dtype).enlarged(larger.params);
  larger.inputs.clear();
  call_on(std::move(larger), own.pass(), own, [](const GuardedCaller& /*larger*/) {});
}

std::optional<CheckResult> check_batch_invariance(const Workload& workload, const GuardedCaller& own) {
  CheckResult result{"batch_invariance"};
  bool has_compared = false;
  own.inputs().load();
  own.run({.route = RunOptions::Route::forward_only});
  for (const SizeAxis& axis : size_axes(workload.op())) {
    const std::int64_t rows = axis.length_in(workload.op());
    for (const Part part :
         {Part{rows - 1, 1, rows}, Part{1, 3, rows}, Part{0, rows / 2, rows}, Part{1, rows - 1, rows}}) {
      if (result.failed() || part.count < 1 || part.count >= rows) continue;
      if (auto experiment = on_part(workload, own, axis, part)) {
        call_on(std::move(*experiment), Pass::forward, own, [&](const GuardedCaller& few) {
          compare_part(own, few, part, result);
          has_compared = true;
        });
      }
    }
  }
  if (has_compared) return result;
  if (workload.experiment().from_edge_sweep) return std::nullopt;
  throw EarlyVerdict(EarlyVerdict::Kind::cant_judge,
                     "batch invariance needs two or more rows along the first axis of the first output, and a variant "
                     "that also takes fewer");
}

}  // namespace assay
