#include "harness/bounds/structure.hpp"

#include <utility>
#include "harness/bounds/rounding_tasks.hpp"
#include "harness/support/hash.hpp"

namespace assay {
namespace {

/// The longest sum that the shapes suggest: along any input's longest axis, or over an input as a whole.
std::int64_t assumed_terms(const Declaration& op, const TensorSpec& output) {
  const std::int64_t outputs = std::max<std::int64_t>(element_count(output.shape), 1);
  std::int64_t terms = 1;
  for (const TensorSpec* input : op.inputs(Pass::forward)) {
    for (const std::int64_t size : input->shape) terms = std::max(terms, size);
    terms = std::max(terms, element_count(input->shape) / outputs);
  }
  return terms;
}

/// Changes half of the places in the inputs, and looks whether the output changes there alone. Inputs of other
/// shapes must be such as broadcast. This reference isn't traced, so it runs on the host.
bool is_elementwise(const TensorSpec& output, const Reference& reference, const Truth& truth) {
  const auto is_moved = [&](std::int64_t i) { return combine_keys(reference.seed, i) % 2 == 0; };
  const std::vector<const TensorSpec*> inputs = reference.op.inputs(output.is_backward() ? Pass::train : Pass::forward);
  const auto broadcasts = [&](const TensorSpec* input) {
    return std::mismatch(input->shape.rbegin(), input->shape.rend(), output.shape.rbegin(), output.shape.rend())
               .first == input->shape.rend();
  };
  if (!std::ranges::all_of(inputs, broadcasts)) return false;
  TensorSet moved = truth.inputs;
  for (const TensorSpec* input : inputs) {
    if (input->shape != output.shape || !is_float(input->type)) continue;
    moved[input->index] =
        changed(moved[input->index], [&](double x, std::int64_t i) { return is_moved(i) ? 0.875 * x : x; });
  }
  const OwnedTensor after = reference.values(moved)[output.index];
  const Tensor& before = truth.values[output.index];
  const auto changes_where = [&](bool was_moved) {
    return parallel_find(after.size(), [&](std::int64_t i) {
             return is_moved(i) == was_moved && std::abs(after.at(i) - before.at(i)) > 0;
           }).count > 0;
  };
  return changes_where(true) && !changes_where(false);
}

std::int64_t traced_terms(const Steps& steps, const TensorSpec& output, const Tensor& values) {
  const std::int64_t terms = std::max(steps.terms, model::least_traced_terms);
  if (!output.is_backward()) return terms;
  // A gradient sums over all that its input was used for.
  const std::int64_t uses = steps.largest_result / std::max<std::int64_t>(values.size(), 1);
  return std::max({terms, uses, steps.longest_product_axis});
}

Degree degree_of(const std::array<TensorSet, 4>& along_a_line, int output, const Executor& executor) {
  const auto& [a, b, c, d] = along_a_line;
  const auto [value, first, second, third] =
      executor.fold(a[output].size(), Differences{a[output], b[output], c[output], d[output]});
  const double rounding = 1e-10 * value;
  if (third > rounding) return Degree::other;
  if (second > rounding) return Degree::product;
  return first > rounding ? Degree::linear : Degree::constant;
}

}  // namespace

std::vector<std::int64_t> terms_of_outputs(const Reference& reference, const Truth& truth) {
  std::vector<std::int64_t> terms(reference.op.tensors.size());
  for (const TensorSpec* output : reference.op.outputs(reference.pass)) {
    std::int64_t& count = terms[output->index] = output->terms;
    if (reference.steps != nullptr) count = traced_terms(*reference.steps, *output, truth.values[output->index]);
    if (count >= 0 || reference.is_exact(*output)) continue;
    count = assumed_terms(reference.op, *output);
    if (count > model::elementwise_terms && is_elementwise(*output, reference, truth)) count = model::elementwise_terms;
  }
  return terms;
}

Awkwardness awkwardness_of(const Reference& reference, const Truth& truth) {
  Awkwardness found;
  for (const TensorSpec* input : reference.roundable_inputs()) {
    const Tensor& values = truth.inputs[input->index];
    if (input->is_backward() || type_of(input->type).bits < 16) continue;  // Codes are all coarse, and often zero
    const auto census =
        reference.executor.fold(values.size(), ValueCensus{values, rounding_of(input->type).least_normal});
    const auto count = static_cast<double>(values.size());
    // Tiny values round to -0 by chance as well.
    const bool has_tiny = census.subnormal + census.negative_zeros > model::subnormal_share * count;
    found.has_special_values |= census.finite < count || has_tiny;
    const double mean_squared = std::pow(census.sum / census.finite, 2);
    const double variance = census.squares / census.finite - mean_squared;
    // A constant, such as a weight of ones, has no spread to lose. A large one may be an offset that has swallowed it.
    const double least_variance = variance > 1e-12 * mean_squared ? variance : 1;
    found.has_offset |= mean_squared > std::pow(model::offset_deviations, 2) * least_variance;
  }
  return found;
}

bool passes_on_negative_zeros(const TensorSpec& output, const Reference& reference, const Truth& truth) {
  // They stand first for values just below the other zeros, and then for values just above.
  return std::ranges::all_of(std::array{-0x1.234p-900, 0x1.234p-900}, [&](double mark) {
    TensorSet inputs = truth.inputs;
    for (const TensorSpec* input : reference.roundable_inputs())
      inputs[input->index] = reference.executor.changed(inputs[input->index], NegativeZerosAs{mark});
    const OwnedTensor values = reference.values(inputs)[output.index];
    return reference.executor.fold(values.size(), ValueCensus{.values = values, .mark = mark}).marked > 0;
  });
}

double coherence_of(const TensorSpec& output, const Reference& reference, const Truth& truth) {
  TensorSet inputs = truth.inputs;
  for (const TensorSpec* input : reference.roundable_inputs())
    inputs[input->index] = reference.executor.changed(inputs[input->index], Magnitude{});
  const auto energy_of = [&](const Tensor& values) {
    return reference.executor.fold(values.size(), SumOfSquares{values}).value;
  };
  const double ratio = energy_of(truth.values[output.index]) / energy_of(reference.values(inputs)[output.index]);
  return ratio < 1 ? std::sqrt(ratio) : 1;
}

std::vector<Degree> degrees_in(const std::vector<const TensorSpec*>& operands, const Reference& reference,
                               const Truth& truth) {
  // The formula is in question, and on a case's own data it can look simpler than it is: near 0, most are linear.
  TensorSet start = truth.inputs;
  for (const TensorSpec* input : reference.roundable_inputs()) {
    if (input->fill || input->fixed) continue;
    Distribution plain = input->distribution;
    plain.style = DataStyle::plain;
    start[input->index] = reference.executor.zeros(input->type, start[input->index].shape());
    reference.executor.generate(start[input->index], plain, stream_key(reference.seed, input->name), 0);
  }
  std::array<TensorSet, 4> along_a_line;
  for (int step = 0; TensorSet & values : along_a_line) {
    TensorSet inputs = start;
    for (const TensorSpec* input : operands) {
      const std::uint64_t key = stream_key(reference.seed, "line " + input->name);
      inputs[input->index] =
          reference.executor.changed(start[input->index], Rescaled{key, 1 + step / 4.0, -step / 2.0});
    }
    values = reference.values(inputs);
    ++step;
  }
  std::vector<Degree> degrees(reference.op.tensors.size(), Degree::other);
  for (const TensorSpec* output : reference.op.outputs(reference.pass)) {
    if (is_float(output->type)) degrees[output->index] = degree_of(along_a_line, output->index, reference.executor);
  }
  return degrees;
}

}  // namespace assay
