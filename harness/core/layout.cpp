#include "harness/core/layout.hpp"

#include <algorithm>
#include <numeric>

namespace assay {

Shape strides_of(const Shape& shape, Layout layout) {
  constexpr std::int64_t row_padding = 16;  // Keeps aligned rows aligned, as tensor cores need
  std::vector<std::size_t> innermost_first(shape.size());
  std::iota(innermost_first.rbegin(), innermost_first.rend(), 0);
  if (layout == Layout::transposed && shape.size() > 1) std::swap(innermost_first[0], innermost_first[1]);

  Shape strides(shape.size());
  std::int64_t stride = layout == Layout::spaced ? 2 : 1;
  for (std::int64_t padding = row_padding; const std::size_t axis : innermost_first) {
    strides[axis] = stride;
    stride *= shape[axis] + (layout == Layout::padded ? padding : 0);
    padding = 1;
  }
  return strides;
}

std::int64_t span_of(const Shape& shape, const Shape& strides) {
  if (element_count(shape) == 0) return 0;
  std::int64_t span = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) span += (shape[axis] - 1) * std::abs(strides[axis]);
  return span;
}

std::int64_t origin_of(const Shape& shape, const Shape& strides) {
  if (element_count(shape) == 0) return 0;
  std::int64_t origin = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    origin += (shape[axis] - 1) * std::max<std::int64_t>(-strides[axis], 0);
  return origin;
}

}  // namespace assay
