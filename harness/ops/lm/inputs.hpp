#pragma once

// The ids, segments and noise that the language-model ops share.

#include "harness/ops/tensor/axes.hpp"
#include "reference/softmax.hpp"

namespace assay::ops {

/// From -1, for padding, to below `end`. The parameter `law` says how generated ones are spread.
TensorRef id_input(OpBuilder& op, const std::string& name, const Dims& dims, std::int64_t end);

/// How generated segments lie.
std::string layout_param(OpBuilder& op);

/// [batch,2], within `outputs` columns and `width`.
TensorRef segments_input(OpBuilder& op, Size batch, std::int64_t outputs, std::int64_t width);

inline reference::Segments segments_of(const Tensor& segments) { return {segments.data<std::int32_t>()}; }

/// The library's noise for element i.
float dropout_noise(std::uint64_t seed, std::int64_t step, std::int64_t i);

/// The `shape` parameter, for an op whose first input is a matrix.
TensorRef matrix_input(OpBuilder& op, const std::string& name, const Shape& example, bool in_out = false);

/// Sets a gradient's or an output's magnitude from the sums of its squared terms, which are computed only if wanted.
template <class Squares>
void set_magnitude(const Call& call, const TensorRef& output, Squares squares) {
  if (call.magnitude(output)) as_rows(call.magnitude(output)) = squares().array().sqrt();
}

}  // namespace assay::ops
