#include "reference/products.hpp"

#include "harness/ops/tensor/axes.hpp"
#include "harness/ops/tensor/peers.hpp"

namespace assay::ops {
namespace {

using Matrix = reference::Matrix<double>;

/// What the dense and the sparse product share. `shape` is a's, as it is stored.
struct LeftOperand {
  TensorRef a;
  bool transpose_a, transpose_b;
  float alpha, beta;
  std::int64_t m = 0, k = 0;

  explicit LeftOperand(OpBuilder& op)
      : a(op.input("a", tensor_shape(op, {60, 100}))),
        transpose_a(op.flag("transpose_a", false)),
        transpose_b(op.flag("transpose_b", false)),
        alpha(coefficient(op, "alpha", 1)),
        beta(static_cast<float>(op.real("beta", 0, {1, -0.37}))) {
    op.require(a.shape().size() == 2, "shape", "must have two axes");
    m = a.shape()[transpose_a ? 1 : 0];
    k = a.shape()[transpose_a ? 0 : 1];
  }

  TensorRef declare_result(OpBuilder& op, Size n) const {
    const TensorRef c = accumulator(op, "c", {m, n}, beta).terms(k).scale(Scale::reference);
    if (!transpose_a) op.independent_rows({a, c});
    return c;
  }

  /// `multiply` and `magnitude` get op(a).
  template <class Multiply, class Magnitude>
  void evaluate(const Call& call, const TensorRef& c, Multiply multiply, Magnitude magnitude) const {
    const Matrix left = reference::oriented(as_rows(call[a]), transpose_a);
    auto result = as_rows(call[c]);
    if (beta == 0) result.setZero();
    if (call.magnitude(c))
      as_rows(call.magnitude(c)) = std::abs(alpha) * magnitude(left).array() + (beta * result).abs();
    result = alpha * multiply(left).array() + beta * result;
  }

  [[nodiscard]] kernels::Product arguments(const Call& call, const TensorRef& c) const {
    return {.type = float_type(call[a].dtype()),
            .m = m,
            .n = call[c].dim(1),
            .k = k,
            .transpose_a = transpose_a,
            .transpose_b = transpose_b,
            .alpha = alpha,
            .beta = beta,
            .a = call[a].data(),
            .c = call[c].data()};
  }

  void count_work(OpBuilder& op, std::int64_t n, double b_bytes, double b_entries) const {
    declare_work(op, {bytes_of(op, m * k) + b_bytes + bytes_of(op, m * n) * (beta == 0 ? 1 : 2),
                      2 * static_cast<double>(m) * b_entries});
  }
};

ASSAY_OP("matmul", [](OpBuilder& op) {
  op.summary("c = alpha op(a) op(b) + beta c, through cuBLAS");
  op.allow_nan();
  const LeftOperand left(op);
  const Size n = op.size("n", 80);
  const auto b = op.input("b", left.transpose_b ? Dims{n, left.k} : Dims{left.k, n});
  const auto c = left.declare_result(op, n);
  op.reference([=](const Call& call) {
    const Matrix right = reference::oriented(as_rows(call[b]), left.transpose_b);
    left.evaluate(
        call, c, [&](const Matrix& a) { return reference::product(a, right); },
        [&](const Matrix& a) { return reference::product_magnitude(a, right); });
  });
  left.count_work(op, n, bytes_of(op, left.k * n), static_cast<double>(left.k * n));
  const auto args = [=](const Call& call) { return kernels::MatmulArgs{left.arguments(call, c), call[b].data()}; };
  tuned(op, ASSAY_KERNEL_AND_BYTES(matmul), args)
      .supports(without_cublas)
      .untracked_stores(cublas_may_store_by_tma(op));
});

/// One key from each equal stretch of the matrix.
void fill_keys(const Tensor& keys, std::int64_t places, Random& random) {
  const auto start = [&](std::int64_t i) {
    return i * (places / keys.size()) + i * (places % keys.size()) / keys.size();
  };
  for (std::int64_t i = 0; i < keys.size(); ++i)
    keys.data<std::int64_t>()[i] = random.integer(start(i), start(i + 1) - 1);
}

std::optional<BadValue> find_bad_key(const Tensor& keys, std::int64_t places) {
  const auto* key = keys.data<std::int64_t>();
  for (std::int64_t i = 0; i < keys.size(); ++i) {
    if (key[i] < 0 || key[i] >= places) return BadValue{i, "must be from 0 to " + std::to_string(places - 1)};
    if (i > 0 && key[i] < key[i - 1]) return BadValue{i, "keys must be sorted"};
  }
  return std::nullopt;
}

ASSAY_OP("sparse_matmul", [](OpBuilder& op) {
  op.summary("The same as matmul, where b is sorted keys, each row x columns + column, and their values");
  op.allow_nan();
  const LeftOperand left(op);
  const Shape b_shape = op.shape("b_shape", left.transpose_b ? Shape{80, left.k} : Shape{left.k, 80}).shape();
  op.require(b_shape.size() == 2 && b_shape[left.transpose_b ? 1 : 0] == left.k, "b_shape",
             "must have two axes, and op(b) as many rows as op(a) has columns, " + std::to_string(left.k));
  op.require(std::max(b_shape[0], b_shape[1]) <= INT32_MAX, "b_shape", "must have sizes below 2^31");
  const std::int64_t n = b_shape[left.transpose_b ? 0 : 1];
  const std::int64_t places = n * left.k;
  const Size entries = op.size("entries", (places + 9) / 10);
  op.require(entries <= INT32_MAX && (entries <= places || op.given("b_keys")), "entries",
             "must fit in b, and be below 2^31");
  const auto keys = op.input("b_keys", {entries}, DType::i64);
  keys.fill([=](const Call&, const Tensor& values, Random& random) { fill_keys(values, places, random); })
      .validate([=](const Call& call) { return find_bad_key(call[keys], places); });
  const auto values = op.input("b_values", {entries});
  const auto c = left.declare_result(op, n).terms(std::min<std::int64_t>(left.k, entries));
  op.reference([=](const Call& call) {
    const reference::SparseEntries<double> b{.keys = call[keys].data<std::int64_t>(),
                                             .values = call[values].data<double>(),
                                             .count = entries,
                                             .columns = b_shape[1],
                                             .transposed = left.transpose_b};
    left.evaluate(
        call, c, [&](const Matrix& a) { return reference::sparse_product(a, b, n, std::identity()); },
        [&](const Matrix& a) -> Matrix {
          return reference::sparse_product(a, b, n, [](double term) { return term * term; }).cwiseSqrt();
        });
  });
  left.count_work(op, n, bytes_of(op, entries) + 8 * static_cast<double>(entries), static_cast<double>(entries));
  const auto args = [=](const Call& call) {
    return kernels::SparseMatmulArgs{left.arguments(call, c), entries, call[keys].data<std::int64_t>(),
                                     call[values].data()};
  };
  tuned(op, ASSAY_KERNEL_AND_BYTES(sparse_matmul), args);
  op.variant("cusparse")
      .forward(library_call(ASSAY_ON_GPU(peers::sparse_matmul), args))
      .workspace(library_bytes(ASSAY_ON_GPU(peers::sparse_matmul_workspace_bytes), args))
      .supports(peers::only_if(
          op.dtype() == DType::f32 && left.m > 0 && entries > 0 && left.m * std::max(left.k, n) <= INT32_MAX,
          "it is offered for f32, with nothing empty and below 2^31 elements", ASSAY_ON_GPU(peers::has_cusparse)));
});

}  // namespace
}  // namespace assay::ops
