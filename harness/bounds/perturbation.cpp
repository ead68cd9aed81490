#include "harness/bounds/perturbation.hpp"

#include <bit>

#include "harness/bounds/rounding_tasks.hpp"
#include "harness/support/hash.hpp"

namespace assay {
namespace {

TensorSet perturbed_values(const Perturbation& perturbation, const Reference& reference, const Truth& truth, int run,
                           double factor) {
  const std::uint64_t run_key = combine_keys(stream_key(reference.seed, "noise"), run);
  if (perturbation.of_steps) {
    StepRun steps{StepRun::Kind::jittered,  *reference.steps, *perturbation.of_steps, run_key, factor,
                  perturbation.sum_roundoff};
    return reference.values(truth.inputs, {.step_run = &steps});
  }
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

/// Runs come in pairs, with the same jitter in opposite directions.
TensorSet flipped_values(const Perturbation& perturbation, const Reference& reference, const Truth& truth, int run) {
  return perturbed_values(perturbation, reference, truth, run / 2, (run % 2 == 0 ? 1 : -1) * model::flipping_roundings);
}

}  // namespace

std::vector<Deviation> deviations_under(const Perturbation& perturbation, const std::vector<const TensorSpec*>& outputs,
                                        const Reference& reference, const Truth& truth) {
  std::vector<Deviation> deviations(truth.values.size());
  for (int run = 0; run < model::perturbed_runs; ++run) {
    const TensorSet perturbed = perturbed_values(perturbation, reference, truth, run, 1);
    for (const TensorSpec* output : outputs) {
      Deviation& deviation = deviations[output->index];
      if (run == 0) deviation.elements = reference.executor.zeros(DType::f64, perturbed[output->index].shape());
      const auto [along, norm] = reference.executor.fold(
          deviation.elements.size(), AddDeviation{.sums = deviation.elements.data<double>(),
                                                  .moved = perturbed[output->index].data<double>(),
                                                  .values = truth.values[output->index].data<double>(),
                                                  .run = run,
                                                  .runs = model::perturbed_runs});
      deviation.slope = std::hypot(deviation.slope, finite_size(along / norm) / std::sqrt(model::perturbed_runs));
    }
  }
  for (int run = 0; perturbation.of_steps && reference.steps->has_choices && run < model::perturbed_runs; ++run) {
    const TensorSet flipped = flipped_values(perturbation, reference, truth, run);
    for (const TensorSpec* output : outputs) {
      const int i = output->index;
      reference.executor.change_in_place(deviations[i].elements, CoveringFlip{flipped[i], truth.values[i]});
    }
  }
  return deviations;
}

std::vector<TensorSet> flipped_under(const Perturbation& perturbation, const Reference& reference, const Truth& truth) {
  std::vector<TensorSet> results;
  results.reserve(model::flipping_runs);
  for (int run = 0; run < model::flipping_runs; ++run) {
    TensorSet& values = results.emplace_back(flipped_values(perturbation, reference, truth, run));
    std::ranges::replace_if(
        values, [](const Tensor& each) { return is_float(each.dtype()); }, OwnedTensor());
  }
  return results;
}

TensorSet values_in(Compute compute, const Reference& reference, const TensorSet& inputs) {
  if (reference.steps != nullptr) {
    const double sum_roundoff = std::min(traits_of(compute).roundoff, model::f32_roundoff);
    StepRun steps{StepRun::Kind::rounded, *reference.steps, compute, reference.seed, 1, sum_roundoff};
    return reference.values(inputs, {.step_run = &steps});
  }
  TensorSet rounded = inputs;
  const Rounded as_operand{traits_of(compute).roundoff, compute == Compute::tf32};
  for (const TensorSpec* input : reference.roundable_inputs())
    rounded[input->index] = reference.executor.changed(inputs[input->index], as_operand);
  const auto as_stored = [](const TensorSpec& output, const Tensor& values) {
    return converted(converted(values, output.type), DType::f64);
  };
  return reference.values(rounded, {.as_stored = as_stored});
}

}  // namespace assay
