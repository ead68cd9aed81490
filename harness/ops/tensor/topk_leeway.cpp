#include "harness/ops/tensor/topk_leeway.hpp"

#include <algorithm>

#include "harness/ops/tensor/axes.hpp"
#include "reference/tensor.hpp"

namespace assay::ops {
namespace {

using reference::ranks_above;

bool tie(double a, double b) { return !ranks_above(a, b) && !ranks_above(b, a); }

/// Where the elements of one line lie in a tensor.
struct LinePlaces {
  std::int64_t first, stride, length;

  LinePlaces(const Tensor& tensor, int axis, std::int64_t line)
      : stride(element_count({tensor.shape().begin() + axis + 1, tensor.shape().end()})), length(tensor.dim(axis)) {
    first = line / stride * length * stride + line % stride;
  }

  std::int64_t operator[](std::int64_t position) const { return first + position * stride; }
};

/// Where the results must be sorted, only neighbours that tie change places.
void arrange_line(const Tensor& values, const Tensor& indices, const LinePlaces& places, bool sorted) {
  struct Result {
    double value;
    std::int32_t index;
  };
  std::vector<Result> results;
  results.reserve(places.length);
  for (std::int64_t rank = 0; rank < places.length; ++rank)
    results.push_back({values.at(places[rank]), indices.data<std::int32_t>()[places[rank]]});
  for (auto begin = results.begin(); begin != results.end();) {
    const auto differs = [&](const Result& other) { return sorted && !tie(begin->value, other.value); };
    const auto end = std::find_if(begin, results.end(), differs);
    std::sort(begin, end, [](const Result& a, const Result& b) {
      return tie(a.value, b.value) ? a.index < b.index : ranks_above(a.value, b.value);
    });
    begin = end;
  }
  for (std::int64_t rank = 0; rank < places.length; ++rank) {
    values.set(places[rank], results[rank].value);
    indices.data<std::int32_t>()[places[rank]] = results[rank].index;
  }
}

/// Whether an arranged index names an element that ties with the k-th largest, and that no other index names.
bool ties_with_the_last(const Tensor& x, const Tensor& indices, int axis, std::int64_t place) {
  const LinePlaces any(indices, axis, 0);
  const std::int64_t line = place / (any.length * any.stride) * any.stride + place % any.stride;
  const std::int64_t rank = place / any.stride % any.length;
  const LinePlaces elements(x, axis, line);
  const LinePlaces results(indices, axis, line);
  const auto index_at = [&](std::int64_t at) { return indices.data<std::int32_t>()[results[at]]; };
  const auto is_inside = [&](std::int64_t at) { return index_at(at) >= 0 && index_at(at) < elements.length; };
  const std::int64_t last = results.length - 1;
  if (!is_inside(rank) || !is_inside(last)) return false;
  const double value = x.at(elements[index_at(rank)]);
  const bool repeats =
      (rank > 0 && index_at(rank - 1) == index_at(rank)) || (rank < last && index_at(rank + 1) == index_at(rank));
  if (repeats) return false;
  if (rank < last) return tie(value, x.at(elements[index_at(last)]));

  std::int64_t above = 0;
  std::int64_t equal = 0;
  for (std::int64_t position = 0; position < elements.length; ++position) {
    const double other = x.at(elements[position]);
    above += static_cast<int>(ranks_above(other, value));
    equal += static_cast<int>(tie(other, value));
  }
  return above <= last && above + equal > last;
}

}  // namespace

void allow_leeway(OpBuilder& op, Leeway leeway, int axis, const TopkTensors& tensors) {
  if (leeway.sorted && leeway.stable) return;
  op.arrange([=](const Call& call) {
    const Tensor& values = call[tensors.values];
    if (values.size() == 0) return;
    reference::for_each(values.size() / values.dim(axis), values.size(), [&](std::int64_t line) {
      arrange_line(values, call[tensors.indices], LinePlaces(values, axis, line), leeway.sorted);
    });
  });
  if (leeway.stable) return;
  tensors.indices.near_ties([=](const Call& inputs, const Tensor& result, std::int64_t place) {
    return ties_with_the_last(inputs[tensors.x], result, axis, place);
  });
}

}  // namespace assay::ops
