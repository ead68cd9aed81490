#include <assay/eigen.hpp>

#include "products.hpp"

using assay::as_rows;
using assay::Call;
using assay::DType;
using assay::Size;

namespace {

void declare_operands(assay::OpBuilder& op, Size k, DType operand_type, DType result_type) {
  const Size m = op.size("m", 96);
  const Size n = op.size("n", 80);
  const auto a = op.input("a", {m, k}, operand_type);
  op.input("b", {n, k}, operand_type);
  // Scale::row would do on ordinary data, but a product of a few elements can cancel by chance.
  const auto c = op.output("c", {m, n}, result_type).terms(k).scale(assay::Scale::reference);
  op.independent_rows({a, c});
  op.work([=](const Call& call) {
    return assay::Work{static_cast<double>(call["a"].bytes() + call["b"].bytes() + call["c"].bytes()),
                       2 * static_cast<double>(call["c"].size()) * static_cast<double>(k)};
  });
}

void set_product(const Call& call, const assay::Rows& a, const assay::TensorRef& c) {
  const auto b = as_rows(call["b"]);
  as_rows(call[c]).matrix().noalias() = a.matrix() * b.matrix().transpose();
  if (call.magnitude(c))
    as_rows(call.magnitude(c)) = (a.square().matrix() * b.square().matrix().transpose()).array().sqrt();
}

ASSAY_OP("product", [](assay::OpBuilder& op) {
  op.summary("c = a b^T");
  op.dtypes({DType::f32, DType::bf16});
  const Size k = op.size("k", 512);
  declare_operands(op, k, op.dtype(), op.flag("f32_result", false) ? DType::f32 : op.dtype());
  op.reference([c = op.tensor("c")](const Call& call) { set_product(call, as_rows(call["a"]), c); });
#if ASSAY_PLUGIN_HAS_CUDA
  op.variant("cublas")
      .compute(op.dtype() == DType::f32 ? "tf32" : "bf16")
      .layouts({assay::Layout::padded}, {op.tensor("a"), op.tensor("b")})
      .supports(tensor_core_obstacle)
      .untracked_stores()
      .forward([](const Call& call) { multiply(product_in(call), call.stream()); });
#endif
});

ASSAY_OP("scaled_product", [](assay::OpBuilder& op) {
  op.summary("c = a b^T in FP8, with a scale for each block of k in each operand");
  op.dtypes({DType::bf16, DType::f32});
  const Size k = op.size("k", 512);
  const std::int64_t block = op.integer("block", 128);
  op.require(block > 0 && block % 16 == 0, "block", "must be a multiple of 16");
  declare_operands(op, k, DType::e4m3, op.dtype());
  for (const char* name : {"a_scales", "b_scales"})
    op.input(name, {(k + block - 1) / block}, DType::f32).uniform(0.5, 2);
  op.reference([=, c = op.tensor("c")](const Call& call) {
    const auto scale = [&](Eigen::Index i) { return call["a_scales"].at(i / block) * call["b_scales"].at(i / block); };
    const assay::Row scales = assay::Row::NullaryExpr(static_cast<std::int64_t>(k), scale);
    set_product(call, as_rows(call["a"]).rowwise() * scales, c);
  });
#if ASSAY_PLUGIN_HAS_CUDA
  op.variant("cublas")
      .compute("fp8")
      .supports(tensor_core_obstacle)
      .untracked_stores()
      .workspace(workspace_with_sums)
      .forward([=](const Call& call) {
        const Product product = into_workspace(call);
        multiply_scaled(product, {call["a_scales"].data<float>(), call["b_scales"].data<float>(), block},
                        call.workspace().data, call.stream());
        store_rounded(static_cast<const float*>(product.c), call["c"], call.stream());
      });
#endif
});

}  // namespace

Product product_in(const Call& call) {
  return {.operand_type = call["a"].dtype(),
          .result_type = call["c"].dtype(),
          .m = call["c"].dim(0),
          .n = call["c"].dim(1),
          .k = call["a"].dim(1),
          .a = call["a"].data(),
          .b = call["b"].data(),
          .c = call["c"].data(),
          .a_stride = call.strides("a")[0],
          .b_stride = call.strides("b")[0]};
}

std::size_t workspace_with_sums(const Call& call) { return cublas_workspace_bytes + sizeof(float) * call["c"].size(); }

Product into_workspace(const Call& call) {
  Product product = product_in(call);
  product.result_type = DType::f32;
  product.c = static_cast<std::byte*>(call.workspace().data) + cublas_workspace_bytes;
  return product;
}
