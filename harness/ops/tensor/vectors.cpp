#include "harness/ops/tensor/axes.hpp"
#include "harness/ops/tensor/peers.hpp"

namespace assay::ops {
namespace {

/// Every `increment`-th element of a tensor of any shape.
struct SpacedVector {
  TensorRef tensor;
  std::int64_t increment;

  [[nodiscard]] std::int64_t count() const { return spaced_count(tensor.shape(), increment); }

  [[nodiscard]] Eigen::Map<Row, 0, Eigen::InnerStride<>> in(const Tensor& values) const {
    return {values.data<double>(), values ? spaced_count(values.shape(), increment) : 0,
            Eigen::InnerStride<>(increment)};
  }
};

/// BLAS returns at once from an empty call, without scaling its output.
template <class Peer, class Arguments>
void declare_cublas(OpBuilder& op, const TensorRef& largest, Peer peer, const Arguments& args) {
  op.variant("cublas")
      .forward(library_call(peer, args))
      .supports(peers::only_if(element_count(largest.shape()) > 0, "it does nothing for empty tensors", has_cublas));
}

ASSAY_OP("asum", [](OpBuilder& op) {
  op.summary("y = sum(|x|)");
  op.allow_nan();
  op.dtypes({DType::f32});
  const SpacedVector x{op.input("x", tensor_shape(op, {5000})), increment_param(op, "inc_x")};
  const auto y = op.output("y", Shape{}).terms(x.count()).scale(Scale::element);
  op.reference([=](const Call& call) { as_row(call[y]) = x.in(call[x.tensor]).abs().sum(); });
  declare_work(op, {bytes_of(op, x.count())});
  const auto args = [=](const Call& call) {
    return kernels::AsumArgs{x.count(), call[x.tensor].data<float>(), x.increment, call[y].data<float>()};
  };
  tuned(op, ASSAY_KERNEL_AND_BYTES(asum), args);
  declare_cublas(op, x.tensor, ASSAY_ON_GPU(peers::asum), args);
});

ASSAY_OP("scal", [](OpBuilder& op) {
  op.summary("x = alpha x");
  op.allow_nan();
  op.dtypes({DType::f32});
  const SpacedVector x{op.in_out("x", tensor_shape(op, {5000})).terms(1).scale(Scale::element),
                       increment_param(op, "inc_x")};
  const float alpha = coefficient(op, "alpha", 2);
  if (x.increment == 1) rows_are_independent(op, {x.tensor});
  op.reference([=](const Call& call) {
    if (alpha == 0) x.in(call[x.tensor]).setZero();
    x.in(call[x.tensor]) *= alpha;
  });
  declare_work(op, {2 * bytes_of(op, x.count())});
  const auto args = [=](const Call& call) {
    return kernels::ScalArgs{x.count(), alpha, call[x.tensor].data<float>(), x.increment};
  };
  tuned(op, ASSAY_KERNEL(scal), args);
  declare_cublas(op, x.tensor, ASSAY_ON_GPU(peers::scal), args);
});

ASSAY_OP("axpy", [](OpBuilder& op) {
  op.summary("y += alpha x");
  op.allow_nan();
  op.dtypes({DType::f32});
  const SpacedVector x{op.input("x", tensor_shape(op, {5000})), increment_param(op, "inc_x")};
  const float alpha = coefficient(op, "alpha", 1);
  const std::int64_t inc_y = increment_param(op, "inc_y");
  const bool dense = x.increment == 1 && inc_y == 1;
  const Shape y_shape = dense && !op.given("y") ? x.tensor.shape() : spaced_shape(op, "y", x.count(), inc_y);
  const SpacedVector y{op.in_out("y", y_shape).terms(1).scale(Scale::reference), inc_y};
  if (dense && y_shape == x.tensor.shape()) rows_are_independent(op, {x.tensor, y.tensor});
  op.reference([=](const Call& call) {
    if (call.magnitude(y.tensor)) as_row(call.magnitude(y.tensor)) = as_row(call[y.tensor]).abs();
    y.in(call[y.tensor]) += alpha * x.in(call[x.tensor]);
  });
  declare_work(op, {3 * bytes_of(op, x.count())});
  const auto args = [=](const Call& call) {
    return kernels::AxpyArgs{.count = x.count(),
                             .alpha = alpha,
                             .x = call[x.tensor].data<float>(),
                             .inc_x = x.increment,
                             .y = call[y.tensor].data<float>(),
                             .inc_y = inc_y};
  };
  tuned(op, ASSAY_KERNEL(axpy), args);
  declare_cublas(op, x.tensor, ASSAY_ON_GPU(peers::axpy), args);
});

ASSAY_OP("gemv", [](OpBuilder& op) {
  op.summary("y = alpha op(a) x + beta y");
  op.allow_nan();
  op.dtypes({DType::f32});
  const auto a = op.input("a", tensor_shape(op, {60, 300}));
  const Shape& shape = a.shape();
  op.require(shape.size() == 2, "shape", "must have two axes");
  const bool transposed = op.flag("transpose_a", false);
  const float alpha = coefficient(op, "alpha", 1);
  const float beta = coefficient(op, "beta", 0);
  const auto x = op.input("x", {shape[transposed ? 0 : 1]});
  const auto y = op.in_out("y", {shape[transposed ? 1 : 0]}).terms(x.shape()[0]).scale(Scale::reference);
  if (!transposed) op.independent_rows({a, y});
  op.reference([=](const Call& call) {
    const auto matrix = as_cube(call[a], transposed ? 0 : 1);
    auto result = as_row(call[y]);
    if (beta == 0) result.setZero();
    reference::for_each_line(matrix, [&](std::int64_t i) {
      const Row terms = alpha * matrix.line(i).transpose() * as_row(call[x]);
      if (call.magnitude(y)) call.magnitude(y).set(i, terms.matrix().norm() + std::abs(beta * result[i]));
      result[i] = terms.sum() + beta * result[i];
    });
  });
  const auto args = [=](const Call& call) {
    return kernels::GemvArgs{.rows = shape[0],
                             .cols = shape[1],
                             .transpose_a = transposed,
                             .alpha = alpha,
                             .beta = beta,
                             .a = call[a].data<float>(),
                             .x = call[x].data<float>(),
                             .y = call[y].data<float>()};
  };
  tuned(op, ASSAY_KERNEL_AND_BYTES(gemv), args);
  declare_cublas(op, a, ASSAY_ON_GPU(peers::gemv), args);
});

ASSAY_OP("ger", [](OpBuilder& op) {
  op.summary("a += alpha x y^T");
  op.allow_nan();
  op.dtypes({DType::f32});
  const auto x = op.input("x", tensor_shape(op, {60}));
  op.require(x.shape().size() == 1, "shape", "must have one axis");
  const std::int64_t rows = x.shape()[0];
  const Size cols = op.size("cols", 300);
  const float alpha = coefficient(op, "alpha", 1);
  const auto y = op.input("y", {cols});
  const auto a = op.in_out("a", {rows, cols}).terms(1).scale(Scale::reference);
  op.independent_rows({x, a});
  op.reference([=](const Call& call) {
    auto matrix = as_rows(call[a]);
    if (call.magnitude(a)) as_rows(call.magnitude(a)) = matrix.abs();
    for (std::int64_t i = 0; i < matrix.rows(); ++i) matrix.row(i) += alpha * call[x].at(i) * as_row(call[y]);
  });
  const auto args = [=](const Call& call) {
    return kernels::GerArgs{.rows = rows,
                            .cols = cols,
                            .alpha = alpha,
                            .x = call[x].data<float>(),
                            .y = call[y].data<float>(),
                            .a = call[a].data<float>()};
  };
  tuned(op, ASSAY_KERNEL(ger), args);
  declare_cublas(op, a, ASSAY_ON_GPU(peers::ger), args);
});

}  // namespace
}  // namespace assay::ops
