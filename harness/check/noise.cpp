#include "harness/check/noise.hpp"

#include <bit>

#include "harness/support/hash.hpp"

namespace assay {
namespace {

constexpr int runs = 6;

/// It has the root mean square of a rounding error, but is never near 0, so that a few runs measure it well.
double jittered(double value, Jitter jitter, std::uint64_t bits, double factor) {
  if (!std::isfinite(value)) return value;
  const double size = std::max(jitter.roundoff * std::abs(value), std::min(std::abs(value), jitter.underflow / 2));
  const double draw = 0.4 + 0.35 * static_cast<double>(bits >> 11) * 0x1p-53;
  return value + (bits % 2 == 0 ? factor : -factor) * draw * size;
}

TensorSet noisy_values(const Noise& noise, const Reference& reference, const Truth& truth, int run, double factor) {
  const std::uint64_t run_key = combine_keys(stream_key(reference.seed, "noise"), run);
  TensorSet inputs = truth.inputs;
  for (const auto& entry : noise.inputs) {
    const std::uint64_t key = combine_keys(run_key, entry.first);
    inputs[entry.first] = changed(inputs[entry.first], [&](double value, std::int64_t i) {
      return jittered(value, entry.second, combine_keys(key, i), factor);
    });
  }
  ReferenceOptions options;
  // By value, since an element's index here depends on how the rows were shared among the cores.
  const auto as_stored = [&](const TensorSpec& output, const Tensor& values) {
    const Rounding& storage = rounding_of(output.type);
    return changed(values, [&](double value, std::int64_t /*i*/) {
      const std::uint64_t bits = combine_keys(run_key, std::bit_cast<std::uint64_t>(value));
      return output.scale == Scale::exact ? value : jittered(value, {storage.ulp / 2, storage.underflow}, bits, factor);
    });
  };
  if (noise.stored_outputs) options.as_stored = as_stored;
  return reference.values(inputs, options);
}

struct Projection {
  double along = 0, norm = 0;

  void merge(const Projection& part) {
    along += part.along;
    norm += part.norm;
  }
};

}  // namespace

std::vector<Deviation> deviations_under(const Noise& noise, const std::vector<const TensorSpec*>& outputs,
                                        const Reference& reference, const Truth& truth) {
  std::vector<Deviation> deviations(truth.values.size());
  for (int run = 0; run < runs; ++run) {
    const TensorSet noisy = noisy_values(noise, reference, truth, run, 1);
    for (const TensorSpec* output : outputs) {
      Deviation& deviation = deviations[output->index];
      if (run == 0) deviation.elements = HostTensor(DType::f64, noisy[output->index].shape());
      const double* moved = noisy[output->index].data<double>();
      const double* values = truth.values[output->index].data<double>();
      auto* sums = deviation.elements.data<double>();
      const auto [along, norm] =
          parallel_fold<Projection>(deviation.elements.size(), [&](Projection& sum, std::int64_t i) {
            const double change = moved[i] - values[i];
            if (std::isfinite(change * change)) {
              sums[i] += change * change / runs;
              sum.merge({change * values[i], values[i] * values[i]});
            }
            if (run == runs - 1) sums[i] = std::sqrt(sums[i]);
          });
      deviation.slope = std::hypot(deviation.slope, finite_size(along / norm) / std::sqrt(runs));
    }
  }
  return deviations;
}

std::vector<Deviation> deviations_of_steps(Arithmetic arithmetic, const Reference& reference, const Truth& truth) {
  StepNoise noise{.arithmetic = arithmetic, .seed = stream_key(reference.seed, "noise"), .runs = runs};
  const TensorSet values = reference.values(truth.inputs, {.resident = truth.resident, .step_noise = &noise});
  std::vector<Deviation> deviations(values.size());
  for (const TensorSpec* output : reference.op.outputs(reference.pass))
    deviations[output->index] = {values[output->index], noise.slopes[output->name]};
  return deviations;
}

std::vector<TensorSet> flipped_under(const Noise& noise, const Reference& reference, const Truth& truth) {
  constexpr double roundings = 4;
  std::vector<TensorSet> results;
  results.reserve(std::size_t{2} * runs);
  for (int run = 0; run < 2 * runs; ++run) {
    TensorSet& values =
        results.emplace_back(noisy_values(noise, reference, truth, run / 2, run % 2 == 0 ? roundings : -roundings));
    std::ranges::replace_if(
        values, [](const HostTensor& each) { return is_float(each.dtype()); }, HostTensor());
  }
  return results;
}

}  // namespace assay
