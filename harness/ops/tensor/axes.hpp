#pragma once

// What the declarations of ops along an axis share.

#include "assay/eigen.hpp"
#include "assay/kernels/extents.hpp"
#include "harness/ops/library.hpp"
#include "reference/cube.hpp"

namespace assay::ops {

/// The `shape` parameter, of `least_rank` to 8 axes.
Dims tensor_shape(OpBuilder& op, const Shape& example, std::size_t least_rank = 0);

/// The `axis` parameter, counted from the front of a tensor with `rank` axes.
int axis_param(OpBuilder& op, std::size_t rank, int fallback);

/// For an op whose results include positions along the axis.
void require_indexable(OpBuilder& op, std::int64_t length);

Shape without_axis(Shape shape, int axis);
Shape with_length(Shape shape, int axis, std::int64_t length);
Shape with_new_axis(Shape shape, int axis, std::int64_t length);

std::int64_t increment_param(OpBuilder& op, const std::string& name);

/// How many elements of a tensor, taken flat, make a vector with this increment.
std::int64_t spaced_count(const Shape& shape, std::int64_t increment);

/// For a vector of `count` elements: the shape that the config gives, if that fits, or else a flat one.
Shape spaced_shape(OpBuilder& op, const std::string& tensor, std::int64_t count, std::int64_t increment);

/// A flag that is on by default when the config gives the tensor that it stands for.
bool wants_tensor(OpBuilder& op, const std::string& flag, const std::string& tensor);

/// An output that is also read: when the config gives it, or its coefficient isn't 0.
TensorRef accumulator(OpBuilder& op, const std::string& name, const Dims& dims, float factor);

/// Declares independent rows unless they would be single elements, which cost more to sample than to check.
void rows_are_independent(OpBuilder& op, const std::vector<TensorRef>& tensors);

inline kernels::Extents extents_of(const Tensor& tensor) { return kernels::Extents::of(tensor.shape()); }

/// An absent tensor has no data.
template <class Scalar = double>
reference::Cube<Scalar> as_cube(const Tensor& tensor, int axis) {
  if (!tensor) return {};
  const auto at = tensor.shape().begin() + axis;
  return {tensor.data<Scalar>(), element_count({tensor.shape().begin(), at}), *at,
          element_count({at + 1, tensor.shape().end()})};
}

}  // namespace assay::ops
