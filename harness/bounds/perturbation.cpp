#include "harness/bounds/perturbation.hpp"

#include <bit>

#include "harness/bounds/rounding_tasks.hpp"
#include "harness/support/hash.hpp"

namespace assay {
namespace {

TensorSet perturbed_values(const Perturbation& perturbation, const Reference& reference, const Truth& truth, int run,
                           double factor) {
  const std::uint64_t run_key = combine_keys(stream_key(reference.seed, "noise"), run);
  TensorSet inputs = truth.inputs;
  for (const auto& [index, jitter] : perturbation.inputs)
    inputs[index] = reference.executor.changed(
        inputs[index], Jittered{combine_keys(run_key, index), jitter.roundoff, jitter.underflow, factor});
  ReferenceOptions options;
  // By value, since an element's index here depends on how the rows were shared among the cores.
  const auto as_stored = [&](const TensorSpec& output, const Tensor& values) {
    const Rounding& storage = rounding_of(output.type);
    const Jittered jittered{run_key, storage.ulp / 2, storage.underflow, factor};
    return changed(values, [&](double value, std::int64_t /*i*/) {
      return output.scale == Scale::exact ? value : jittered(value, std::bit_cast<std::int64_t>(value));
    });
  };
  if (perturbation.stored_outputs) options.as_stored = as_stored;
  return reference.values(inputs, options);
}

}  // namespace

std::vector<Deviation> deviations_under(const Perturbation& perturbation, const std::vector<const TensorSpec*>& outputs,
                                        const Reference& reference, const Truth& truth) {
  std::vector<Deviation> deviations(truth.values.size());
  for (int run = 0; run < perturbed_runs; ++run) {
    const TensorSet perturbed = perturbed_values(perturbation, reference, truth, run, 1);
    for (const TensorSpec* output : outputs) {
      Deviation& deviation = deviations[output->index];
      if (run == 0) deviation.elements = reference.executor.zeros(DType::f64, perturbed[output->index].shape());
      const auto [along, norm] = reference.executor.fold(
          deviation.elements.size(), AddDeviation{.sums = deviation.elements.data<double>(),
                                                  .moved = perturbed[output->index].data<double>(),
                                                  .values = truth.values[output->index].data<double>(),
                                                  .run = run,
                                                  .runs = perturbed_runs});
      deviation.slope = std::hypot(deviation.slope, finite_size(along / norm) / std::sqrt(perturbed_runs));
    }
  }
  return deviations;
}

std::vector<Deviation> deviations_of_steps(Arithmetic arithmetic, const Reference& reference, const Truth& truth) {
  StepRounding rounding{.arithmetic = arithmetic, .seed = stream_key(reference.seed, "noise"), .runs = perturbed_runs};
  const TensorSet values = reference.values(truth.inputs, {.step_rounding = &rounding});
  std::vector<Deviation> deviations(values.size());
  for (const TensorSpec* output : reference.op.outputs(reference.pass))
    deviations[output->index] = {values[output->index], rounding.slopes[output->name]};
  return deviations;
}

std::vector<TensorSet> flipped_under(const Perturbation& perturbation, const Reference& reference, const Truth& truth) {
  constexpr double roundings = 4;
  std::vector<TensorSet> results;
  results.reserve(flipping_runs);
  for (int run = 0; run < flipping_runs; ++run) {
    TensorSet& values = results.emplace_back(
        perturbed_values(perturbation, reference, truth, run / 2, run % 2 == 0 ? roundings : -roundings));
    std::ranges::replace_if(
        values, [](const Tensor& each) { return is_float(each.dtype()); }, OwnedTensor());
  }
  return results;
}

}  // namespace assay
