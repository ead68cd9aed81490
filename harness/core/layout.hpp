#pragma once

// Where a case puts its tensors' elements in memory.

#include <array>

#include "assay/op.hpp"

namespace assay {

constexpr auto names_of(Layout /*layout*/) { return std::array{"contiguous", "padded", "transposed", "spaced"}; }

inline constexpr std::size_t max_strided_axes = 8;

/// In elements. A layout that the shape has too few axes for is contiguous.
Shape strides_of(const Shape& shape, Layout layout);

/// From the first element to the last, with the gaps.
std::int64_t span_of(const Shape& shape, const Shape& strides);

/// Where in that span the element [0, 0, ...] lies, which is not at its start if a stride is negative.
std::int64_t origin_of(const Shape& shape, const Shape& strides);

}  // namespace assay
