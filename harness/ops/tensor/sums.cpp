#include "harness/ops/tensor/axes.hpp"
#include "harness/ops/tensor/peers.hpp"
#include "reference/tensor.hpp"

namespace assay::ops {
namespace {

ASSAY_OP("reduce_sum", [](OpBuilder& op) {
  op.summary("y = sum((x - shift)^power) along the axis, with each term exponentiated if exp");
  op.allow_nan();
  const auto x = op.input("x", tensor_shape(op, {6, 50, 40}, 1));
  const int axis = axis_param(op, x.shape().size(), -1);
  const float power = coefficient(op, "power", 1);
  const bool exp = op.flag("exp", false);
  const bool shifted = wants_tensor(op, "shifted", "shift");
  const Shape reduced = without_axis(x.shape(), axis);
  const auto shift = op.input("shift", reduced).optional(shifted);
  const auto y = op.output("y", reduced).terms(x.shape()[axis]).scale(Scale::reference);
  if (exp) x.allow_infinity(-INFINITY);
  if (axis > 0) op.independent_rows({x, shift, y});
  op.reference([=](const Call& call) {
    reference::reduce_sum<double>(as_cube(call[x], axis), call[shift].data<double>(), power, exp,
                                  call[y].data<double>(), call.magnitude(y).data<double>());
  });
  const auto args = [=](const Call& call) {
    return kernels::ReduceSumArgs{.type = float_type(call[x].dtype()),
                                  .shape = extents_of(call[x]),
                                  .axis = axis,
                                  .power = power,
                                  .exp = exp,
                                  .x = call[x].data(),
                                  .shift = call[shift].data(),
                                  .y = call[y].data()};
  };
  tuned(op, ASSAY_KERNEL_AND_BYTES(reduce_sum), args);
  const bool plain = op.dtype() == DType::f32 && power == 1 && !exp && !shifted && axis + 1 == std::ssize(x.shape());
  op.variant("cub")
      .forward(library_call(ASSAY_ON_GPU(peers::reduce_sum), args))
      .workspace(library_bytes(ASSAY_ON_GPU(peers::reduce_sum_workspace_bytes), args))
      .supports(peers::only_if(plain, "it offers plain f32 sums along the last axis"));
});

ASSAY_OP("add_row_sums", [](OpBuilder& op) {
  op.summary("c[r] = a[r] + beta sum(b[...,r,:]), where shape is b's");
  op.allow_nan();
  const Dims dims = tensor_shape(op, {6, 50, 40}, 2);
  const Shape shape = dims.shape();
  const int axis = static_cast<int>(shape.size()) - 2;
  const float beta = coefficient(op, "beta", 1);
  const auto a = op.input("a", {shape[axis]});
  const auto b = op.input("b", dims);
  const auto c = op.output("c", {shape[axis]})
                     .terms(element_count(without_axis(shape, axis)))
                     .scale(Scale::reference)
                     .may_overwrite(a);
  if (axis == 0) op.independent_rows({a, b, c});
  op.reference([=](const Call& call) {
    const auto cube = as_cube(call[b], axis);
    Row sums = Row::Zero(cube.length);
    Row squares = sums;
    for (std::int64_t i = 0; i < cube.outer && cube.inner > 0; ++i) {
      sums += cube.slab(i).rowwise().sum().transpose();
      squares += cube.slab(i).square().rowwise().sum().transpose();
    }
    as_row(call[c]) = as_row(call[a]) + beta * sums;
    if (call.magnitude(c)) as_row(call.magnitude(c)) = std::abs(beta) * squares.sqrt();
  });
  tuned(op, ASSAY_KERNEL_AND_BYTES(add_row_sums), [=](const Call& call) {
    return kernels::AddRowSumsArgs{
        float_type(call[a].dtype()), extents_of(call[b]), beta, call[a].data(), call[b].data(), call[c].data()};
  });
});

}  // namespace
}  // namespace assay::ops
