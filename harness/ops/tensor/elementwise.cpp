#include "assay/kernels/elementwise.hpp"

#include "harness/ops/tensor/unary.hpp"
#include "reference/tensor.hpp"

namespace assay::ops {
namespace {

ASSAY_OP("negate", [](OpBuilder& op) {
  const Unary io(op, "y = -x", [](double x) { return -x; });
  io.y.scale(Scale::exact);
  tuned(op, ASSAY_KERNEL(negate), io);
});

ASSAY_OP("copy", [](OpBuilder& op) {
  const Unary io(op, "y = x", [](double x) { return x; });
  io.y.scale(Scale::exact);
  tuned(op, ASSAY_KERNEL(copy), io);
});

ASSAY_OP("sqrt", [](OpBuilder& op) {
  const Unary io(op, "y = sqrt(x)", [](double x) { return std::sqrt(x); });
  io.x.uniform(0, 4);
  tuned(op, ASSAY_KERNEL(square_root), io);
});

ASSAY_OP("power", [](OpBuilder& op) {
  const float p = coefficient(op, "p", 2);
  const Unary io(op, "y = x^p, as C's pow", [=](double x) { return std::pow(x, double{p}); });
  if (std::trunc(p) != p) io.x.uniform(0, 4);
  tuned(op, ASSAY_KERNEL(power), [=](const Call& call) { return kernels::PowerArgs{io(call), p}; });
});

ASSAY_OP("scale_shift", [](OpBuilder& op) {
  const float scale = coefficient(op, "scale", 1);
  const float shift = coefficient(op, "shift", 0);
  const Unary io(
      op, "y = x scale + shift", [=](double x) { return x * scale + shift; }, std::abs(shift));
  tuned(op, ASSAY_KERNEL(scale_shift), [=](const Call& call) {
    return kernels::ScaleShiftArgs{io(call), scale, shift};
  });
});

ASSAY_OP("fill", [](OpBuilder& op) {
  op.summary("y = value");
  const auto y = op.output("y", tensor_shape(op, {60, 300})).scale(Scale::exact);
  const float value = coefficient(op, "value", 0);
  rows_are_independent(op, {y});
  op.reference([=](const Call& call) { as_row(call[y]) = value; });
  tuned(op, ASSAY_KERNEL(fill), [=](const Call& call) {
    return kernels::FillArgs{float_type(call[y].dtype()), call[y].size(), value, call[y].data()};
  });
});

ASSAY_OP("iota", [](OpBuilder& op) {
  op.summary("Each element's position along the axis");
  const auto y = op.output("y", tensor_shape(op, {6, 50, 40}, 1), DType::i32);
  const int axis = axis_param(op, y.shape().size(), -1);
  require_indexable(op, y.shape()[axis]);
  if (axis > 0) op.independent_rows({y});
  op.reference([=](const Call& call) {
    const auto cube = as_cube<std::int32_t>(call[y], axis);
    reference::for_each(cube.outer * cube.length, call[y].size(), [&](std::int64_t i) {
      cube.slab(i / cube.length).row(i % cube.length) = static_cast<std::int32_t>(i % cube.length);
    });
  });
  tuned(op, ASSAY_KERNEL(iota), [=](const Call& call) {
    return kernels::IotaArgs{extents_of(call[y]), axis, call[y].data<std::int32_t>()};
  });
});

ASSAY_OP("add", [](OpBuilder& op) {
  op.summary("c = a + beta b");
  op.allow_nan();
  const Dims shape = tensor_shape(op, {60, 300});
  const float beta = coefficient(op, "beta", 1);
  const auto a = op.input("a", shape).allow_infinity(INFINITY);
  const auto b = op.input("b", shape).allow_infinity(-INFINITY);
  const auto c = op.output("c", shape).terms(1).scale(Scale::reference).may_overwrite(a);
  rows_are_independent(op, {a, b, c});
  op.reference([=](const Call& call) {
    as_row(call[c]) = as_row(call[a]) + beta * as_row(call[b]);
    if (call.magnitude(c)) as_row(call.magnitude(c)) = as_row(call[a]).abs();
  });
  tuned(op, ASSAY_KERNEL(add), [=](const Call& call) {
    return kernels::AddArgs{
        float_type(call[a].dtype()), call[a].size(), beta, call[a].data(), call[b].data(), call[c].data()};
  });
});

ASSAY_OP("add_column", [](OpBuilder& op) {
  op.summary("c[...,r,j] = a[...,r,j] + beta b[r]");
  op.allow_nan();
  const Dims shape = tensor_shape(op, {6, 50, 40}, 2);
  const float beta = coefficient(op, "beta", 1);
  const auto a = op.input("a", shape);
  const int axis = static_cast<int>(a.shape().size()) - 2;
  const auto b = op.input("b", {a.shape()[axis]});
  const auto c = op.output("c", shape).terms(1).scale(Scale::reference).may_overwrite(a);
  op.independent_rows(axis == 0 ? std::vector{a, b, c} : std::vector{a, c});
  op.reference([=](const Call& call) {
    reference::add_column<double>(as_cube(call[a], axis), call[b].data<double>(), beta, as_cube(call[c], axis),
                                  call.magnitude(c).data<double>());
  });
  tuned(op, ASSAY_KERNEL(add_column), [=](const Call& call) {
    return kernels::AddColumnArgs{
        float_type(call[a].dtype()), extents_of(call[a]), beta, call[a].data(), call[b].data(), call[c].data()};
  });
});

/// A tensor's length along the axis: as the config gives it, or as a parameter says, where -1 stands for `usual`.
std::int64_t length_param(OpBuilder& op, const std::string& tensor, std::size_t rank, int axis, std::int64_t usual) {
  const std::int64_t length = op.integer(tensor + "_length", -1);
  op.require(length >= -1, tensor + "_length", "must be a length, or -1");
  const std::optional<Shape> given = op.given(tensor);
  if (length >= 0) return length;
  return given && given->size() == rank ? (*given)[axis] : usual;
}

ASSAY_OP("multiply", [](OpBuilder& op) {
  op.summary("c = a b + alpha c, where a and b repeat along the axis to c's length, by default the longer");
  op.allow_nan();
  const auto a = op.input("a", tensor_shape(op, {6, 50, 40}, 1));
  const Shape& shape = a.shape();
  const int axis = axis_param(op, shape.size(), 0);
  const float alpha = coefficient(op, "alpha", 0);
  const std::int64_t a_length = shape[axis];
  const std::int64_t b_length = length_param(op, "b", shape.size(), axis, a_length);
  const std::int64_t c_length = length_param(op, "c", shape.size(), axis, std::max(a_length, b_length));
  op.require(c_length == 0 || std::min(a_length, b_length) > 0, a_length == 0 ? "shape" : "b_length",
             "leaves nothing to repeat along the axis");
  const auto b = op.input("b", with_length(shape, axis, b_length));
  const auto c = accumulator(op, "c", with_length(shape, axis, c_length), alpha).terms(1).scale(Scale::reference);
  if (alpha == 0 && !op.given("c") && a_length == c_length) c.may_overwrite(a);
  if (axis > 0 || (a_length == c_length && b_length == c_length)) rows_are_independent(op, {a, b, c});
  op.reference([=](const Call& call) {
    reference::multiply<double>(as_cube(call[a], axis), as_cube(call[b], axis), alpha, as_cube(call[c], axis),
                                call.magnitude(c).data<double>());
  });
  tuned(op, ASSAY_KERNEL(multiply), [=](const Call& call) {
    return kernels::MultiplyArgs{.type = float_type(call[a].dtype()),
                                 .shape = extents_of(call[c]),
                                 .axis = axis,
                                 .a_length = a_length,
                                 .b_length = b_length,
                                 .alpha = alpha,
                                 .a = call[a].data(),
                                 .b = call[b].data(),
                                 .c = call[c].data()};
  });
});

ASSAY_OP("normalize", [](OpBuilder& op) {
  op.summary("y = gain (x - mean) / sqrt(var + epsilon) + bias");
  op.allow_nan();
  const Dims dims = tensor_shape(op, {6, 50, 40}, 1);
  const Shape shape = dims.shape();
  const int axis = axis_param(op, shape.size(), -1);
  const float epsilon = coefficient(op, "epsilon", 1e-5);
  const Shape from_axis(shape.begin() + axis, shape.end());
  const auto x = op.input("x", dims);
  const auto mean = op.input("mean", without_axis(shape, axis));
  const auto var = op.input("var", without_axis(shape, axis)).uniform(0.25, 4);
  const auto gain = op.input("gain", from_axis);
  const auto bias = op.input("bias", from_axis);
  const auto y = op.output("y", dims).terms(4).scale(Scale::reference).may_overwrite(x);
  if (axis > 0) op.independent_rows({x, mean, var, y});
  op.reference([=](const Call& call) {
    reference::normalize<double>(as_cube(call[x], axis), call[mean].data<double>(), call[var].data<double>(),
                                 as_cube(call[gain], 0), as_cube(call[bias], 0), epsilon, as_cube(call[y], axis),
                                 call.magnitude(y).data<double>());
  });
  tuned(op, ASSAY_KERNEL(normalize), [=](const Call& call) {
    return kernels::NormalizeArgs{.type = float_type(call[x].dtype()),
                                  .shape = extents_of(call[x]),
                                  .axis = axis,
                                  .epsilon = epsilon,
                                  .x = call[x].data(),
                                  .mean = call[mean].data(),
                                  .var = call[var].data(),
                                  .gain = call[gain].data(),
                                  .bias = call[bias].data(),
                                  .y = call[y].data()};
  });
});

}  // namespace
}  // namespace assay::ops
