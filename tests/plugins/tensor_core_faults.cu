// The examples' kernels, each with one mistake.

#include "examples/attention/kernel.cuh"
#include "examples/products/products.hpp"

namespace assay::test {
namespace {

struct MaskOffByOne : flash::Steps {
  __device__ static bool is_ahead(std::int64_t key, std::int64_t query) { return key > query + 1; }
};

struct MissingRescale : flash::Steps {
  __device__ static float rescaled(float sum, float /*factor*/) { return sum; }
};

struct TruncatingStore : flash::Steps {
  __device__ static __nv_bfloat16 stored(float value) { return __float2bfloat16_rz(value); }
};

ASSAY_EXTEND_OP("attention", [](OpBuilder& op) {
  add_attention_variant(op, "mask_off_by_one", flash::forward<MaskOffByOne>, flash::backward<MaskOffByOne>);
  add_attention_variant(op, "missing_rescale", flash::forward<MissingRescale>, attention_backward);
  add_attention_variant(op, "truncating_store", flash::forward<TruncatingStore>, attention_backward);
  add_attention_variant(op, "truncating_gradient", attention_forward, flash::backward<TruncatingStore>);
});

__global__ void truncate_kernel(const float* sums, __nv_bfloat16* result, std::int64_t count) {
  for (std::int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
    result[i] = __float2bfloat16_rz(sums[i]);
}

void store_truncated(const float* sums, const Tensor& result, cudaStream_t stream) {
  truncate_kernel<<<128, 256, 0, stream>>>(sums, result.data<__nv_bfloat16>(), result.size());
}

/// `sum` leaves the product in the workspace.
template <class Sum>
void add_product_variant(OpBuilder& op, const char* name, const char* compute, Sum sum,
                         decltype(&store_rounded) store) {
  op.variant(name)
      .compute(compute)
      .supports(tensor_core_obstacle)
      .workspace(workspace_with_sums)
      .forward([=](const Call& call) {
        const Product product = into_workspace(call);
        sum(call, product);
        store(static_cast<const float*>(product.c), call["c"], call.stream());
      });
}

ASSAY_EXTEND_OP("product", [](OpBuilder& op) {
  const char* compute = op.dtype() == DType::f32 ? "tf32" : "bf16";
  const auto without_last = [](std::int64_t terms) {
    return [=](const Call& call, Product product) {
      product.k -= terms;
      multiply(product, call.stream());
    };
  };
  add_product_variant(op, "dropped_k_tail", compute, without_last(8), store_rounded);
  add_product_variant(op, "truncating_store", compute, without_last(0), store_truncated);
});

ASSAY_EXTEND_OP("scaled_product", [](OpBuilder& op) {
  const auto scaled = [block = op.integer("block", 128)](std::int64_t dropped, std::int64_t b_step) {
    return [=](const Call& call, Product product) {
      product.k -= dropped;
      multiply_scaled(product, {call["a_scales"].data<float>(), call["b_scales"].data<float>(), block, b_step},
                      call.workspace().data, call.stream());
    };
  };
  add_product_variant(op, "dropped_k_tail", "fp8", scaled(16, 1), store_rounded);
  add_product_variant(op, "wrong_scale_block", "fp8", scaled(0, 0), store_rounded);
  add_product_variant(op, "truncating_store", "fp8", scaled(0, 1), store_truncated);
});

}  // namespace
}  // namespace assay::test
