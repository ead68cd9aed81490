#include "harness/ops/tensor/axes.hpp"

namespace assay::ops {

Dims tensor_shape(OpBuilder& op, const Shape& example, std::size_t least_rank) {
  Dims dims = op.shape("shape", example);
  const Shape shape = dims.shape();
  op.require(shape.size() >= least_rank && shape.size() <= kernels::Extents::max_axes, "shape",
             "must have from " + std::to_string(least_rank) + " to 8 axes");
  double elements = 1;
  for (const std::int64_t size : shape) elements *= static_cast<double>(std::max<std::int64_t>(size, 1));
  op.require(elements <= 0x1p56, "shape", "can't fit in any memory");
  return dims;
}

int axis_param(OpBuilder& op, std::size_t rank, int fallback) {
  const std::int64_t axis = op.integer("axis", fallback);
  const auto axes = static_cast<std::int64_t>(rank);
  op.require(axis >= -axes && axis < axes, "axis",
             "must be from " + std::to_string(-axes) + " to " + std::to_string(axes - 1) + " for this shape");
  return static_cast<int>(axis < 0 ? axis + axes : axis);
}

void require_indexable(OpBuilder& op, std::int64_t length) {
  op.require(length <= INT32_MAX, "shape", "is too long along the axis for 32-bit indices");
}

Shape without_axis(Shape shape, int axis) {
  shape.erase(shape.begin() + axis);
  return shape;
}

Shape with_length(Shape shape, int axis, std::int64_t length) {
  shape[axis] = length;
  return shape;
}

Shape with_new_axis(Shape shape, int axis, std::int64_t length) {
  shape.insert(shape.begin() + axis, length);
  return shape;
}

std::int64_t increment_param(OpBuilder& op, const std::string& name) {
  const std::int64_t increment = op.integer(name, 1);
  op.require(increment >= 1 && increment <= INT32_MAX, name, "must be from 1 to 2^31 - 1");
  return increment;
}

std::int64_t spaced_count(const Shape& shape, std::int64_t increment) {
  return (element_count(shape) + increment - 1) / increment;
}

Shape spaced_shape(OpBuilder& op, const std::string& tensor, std::int64_t count, std::int64_t increment) {
  op.require(count <= (std::int64_t{1} << 56) / increment, "inc_" + tensor,
             "makes " + tensor + " too large for any memory");
  const std::optional<Shape> given = op.given(tensor);
  return given && !given->empty() && spaced_count(*given, increment) == count ? *given : Shape{count * increment};
}

bool wants_tensor(OpBuilder& op, const std::string& flag, const std::string& tensor) {
  const bool given = op.given(tensor).has_value();
  const bool wanted = op.flag(flag, given);
  op.require(wanted || !given, flag, "is false, but the config gives " + tensor);
  return wanted;
}

TensorRef accumulator(OpBuilder& op, const std::string& name, const Dims& dims, float factor) {
  return op.given(name) || factor != 0 ? op.in_out(name, dims) : op.output(name, dims);
}

void rows_are_independent(OpBuilder& op, const std::vector<TensorRef>& tensors) {
  if (tensors.front().shape().size() > 1) op.independent_rows(tensors);
}

}  // namespace assay::ops
