#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_bf16.h>

#include <stdexcept>

#include "products.hpp"

using assay::DType;

namespace {

void require(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error(cublasGetStatusString(status));
}

cublasHandle_t handle_on(cudaStream_t stream) {
  static cublasHandle_t handle = nullptr;
  if (handle == nullptr) {
    require(cublasCreate(&handle));
    // By default cuBLAS may add up the parts of a split k in the result's type, which would need `accumulate`.
    require(cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
  }
  require(cublasSetStream(handle, stream));
  return handle;
}

cudaDataType cuda_type(DType type) { return type == DType::f32 ? CUDA_R_32F : CUDA_R_16BF; }

/// cuBLAS leaves the result of an empty sum untouched.
bool is_trivial(const Product& product, cudaStream_t stream) {
  if (product.k == 0) cudaMemsetAsync(product.c, 0, size_of(product.result_type, product.m * product.n), stream);
  return product.m == 0 || product.n == 0 || product.k == 0;
}

template <class T>
__global__ void store_kernel(const float* sums, T* result, std::int64_t count) {
  const std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) result[i] = T(sums[i]);
}

}  // namespace

// cuBLAS is column-major, so it is asked for the transpose of c.
void multiply(const Product& product, cudaStream_t stream) {
  if (is_trivial(product, stream)) return;
  const float one = 1;
  const float zero = 0;
  const cudaDataType operands = cuda_type(product.operand_type);
  require(cublasGemmEx_64(
      handle_on(stream), CUBLAS_OP_T, CUBLAS_OP_N, product.n, product.m, product.k, &one, product.b, operands,
      product.b_stride, product.a, operands, product.a_stride, &zero, product.c, cuda_type(product.result_type),
      product.n, operands == CUDA_R_32F ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
}

void multiply_scaled(const Product& product, const Scales& scales, void* workspace, cudaStream_t stream) {
  if (is_trivial(product, stream)) return;
  auto* const handle = reinterpret_cast<cublasLtHandle_t>(handle_on(stream));  // One holds the other
  cublasLtMatmulDescOpaque_t operation{};
  cublasLtMatrixLayoutOpaque_t a{}, b{}, c{};
  const auto set = [&](cublasLtMatmulDescAttributes_t attribute, auto value) {
    require(cublasLtMatmulDescSetAttribute(&operation, attribute, &value, sizeof value));
  };
  require(cublasLtMatmulDescInit(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  require(cublasLtMatrixLayoutInit(&c, CUDA_R_32F, product.n, product.m, product.n));
  set(CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_T);
  // cuBLAS wants each scale aligned to 16 bytes, so they go to the end of the workspace in turn.
  constexpr std::size_t usable_bytes = cublas_workspace_bytes - 256;
  auto* const a_scale = reinterpret_cast<float*>(static_cast<char*>(workspace) + usable_bytes);
  float* const b_scale = a_scale + 4;
  set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, b_scale);
  set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, a_scale);
  for (std::int64_t first = 0, block = 0; first < product.k; first += scales.block, ++block) {
    const std::int64_t depth = std::min(scales.block, product.k - first);
    const float one = 1;
    const float kept = first == 0 ? 0 : 1;
    cudaMemcpyAsync(a_scale, scales.a + block, sizeof(float), cudaMemcpyDeviceToDevice, stream);
    cudaMemcpyAsync(b_scale, scales.b + block * scales.b_step, sizeof(float), cudaMemcpyDeviceToDevice, stream);
    require(cublasLtMatrixLayoutInit(&a, CUDA_R_8F_E4M3, depth, product.m, product.a_stride));
    require(cublasLtMatrixLayoutInit(&b, CUDA_R_8F_E4M3, depth, product.n, product.b_stride));
    require(cublasLtMatmul(handle, &operation, &one, static_cast<const char*>(product.b) + first, &b,
                           static_cast<const char*>(product.a) + first, &a, &kept, product.c, &c, product.c, &c,
                           nullptr, workspace, usable_bytes, stream));
  }
}

void store_rounded(const float* sums, const assay::Tensor& result, cudaStream_t stream) {
  constexpr int threads = 256;
  const auto blocks = static_cast<unsigned>((result.size() + threads - 1) / threads);
  if (blocks == 0) return;
  if (result.dtype() == DType::f32) {
    store_kernel<<<blocks, threads, 0, stream>>>(sums, result.data<float>(), result.size());
  } else {
    store_kernel<<<blocks, threads, 0, stream>>>(sums, result.data<__nv_bfloat16>(), result.size());
  }
}

std::optional<std::string> tensor_core_obstacle(const assay::Call& call) {
  int device = 0;
  int major = 0;
  int minor = 0;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device);
  cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device);
  const Product product = product_in(call);
  const bool fp8 = product.operand_type == DType::e4m3;
  if (10 * major + minor < (fp8 ? 89 : 80)) return "this GPU's tensor cores lack the type";
  const auto addresses = reinterpret_cast<std::uintptr_t>(product.a) | reinterpret_cast<std::uintptr_t>(product.b);
  if (fp8 && (product.k % 16 != 0 || product.n % 16 != 0 || addresses % 16 != 0))
    return "in FP8, cuBLAS needs k, n and the operands' addresses to be multiples of 16";
  return std::nullopt;
}
