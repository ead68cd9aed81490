#include "harness/bounds/structure.hpp"

#include <utility>
#include "harness/bounds/rounding_tasks.hpp"
#include "harness/support/hash.hpp"

namespace assay {
namespace {

/// Room for the library functions of an element-wise formula, whose errors grow with their arguments.
constexpr std::int64_t elementwise_terms = 1024;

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
/// shapes must be such as broadcast. A traced reference declares its terms, so this one runs on the host.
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
    if (count >= 0 || output->scale == Scale::exact) continue;
    count = assumed_terms(reference.op, *output);
    if (count > elementwise_terms && is_elementwise(*output, reference, truth)) count = elementwise_terms;
  }
  return terms;
}

std::vector<Degree> degrees_in(const std::vector<const TensorSpec*>& operands, const Reference& reference,
                               const Truth& truth) {
  // On awkward data a function can look simpler than it is: near 0, most are linear.
  TensorSet start = truth.inputs;
  for (const TensorSpec* input : reference.roundable_inputs()) {
    Distribution plain = input->distribution;
    if (std::exchange(plain.style, DataStyle::plain) == DataStyle::plain || input->fill) continue;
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
