#include "harness/device/cublas.hpp"

#include <fmt/ranges.h>

#include <array>
#include <map>

#include <stdexcept>

#include "kernels/runtime/blas_status.hpp"

namespace assay {
namespace {

void require(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error(kernels::blas_status("cuBLASLt", status).message());
}

/// A worker uses one device, and keeps its handle to the end.
cublasLtHandle_t handle() {
  static cublasLtHandle_t created = nullptr;
  if (created == nullptr) require(ASSAY_CUBLAS_LT(Create)(&created));
  return created;
}

/// cuBLAS is column-major, so it is asked for the transpose of c: b^T a.
class Plan {
 public:
  explicit Plan(const CublasProduct& product) : integer_(product.type == CublasType::int8) {
    cudaDataType operand = integer_ ? CUDA_R_8I : CUDA_R_32F;
    if (product.type == CublasType::fp8) operand = CUDA_R_8F_E4M3;
    if (product.type == CublasType::f16) operand = CUDA_R_16F;
    if (product.type == CublasType::bf16) operand = CUDA_R_16BF;
    const auto floats = product.type == CublasType::tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
    const cudaDataType result = integer_ ? CUDA_R_32I : CUDA_R_32F;
    const cublasOperation_t transposed = CUBLAS_OP_T;
    require(ASSAY_CUBLAS_LT(MatmulDescInit_internal)(&operation_, sizeof operation_,
                                                     integer_ ? CUBLAS_COMPUTE_32I : floats, result));
    require(ASSAY_CUBLAS_LT(MatmulDescSetAttribute)(&operation_, CUBLASLT_MATMUL_DESC_TRANSA, &transposed,
                                                    sizeof transposed));
    require(ASSAY_CUBLAS_LT(MatrixLayoutInit_internal)(&b_, sizeof b_, operand, product.k, product.n, product.k));
    require(ASSAY_CUBLAS_LT(MatrixLayoutInit_internal)(&a_, sizeof a_, operand, product.k, product.m, product.k));
    require(ASSAY_CUBLAS_LT(MatrixLayoutInit_internal)(&c_, sizeof c_, result, product.n, product.m, product.n));

    kernels::WithRoom<cublasLtMatmulPreferenceOpaque_t> preference{};
    int found = 0;
    require(ASSAY_CUBLAS_LT(MatmulPreferenceInit_internal)(&preference, sizeof preference));
    require(ASSAY_CUBLAS_LT(MatmulPreferenceSetAttribute)(&preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                                          &cublas_workspace_bytes, sizeof cublas_workspace_bytes));
    require(ASSAY_CUBLAS_LT(MatmulAlgoGetHeuristic)(handle(), &operation_, &b_, &a_, &c_, &c_, &preference, 1, &choice_,
                                                    &found));
    if (found == 0) require(CUBLAS_STATUS_NOT_SUPPORTED);
  }

  void run(const CublasProduct& product, void* workspace, cudaStream_t stream) {
    constexpr float real_one = 1;
    constexpr int integer_one = 1;
    constexpr int zero = 0;  // The same bits in both types
    const void* one = integer_ ? static_cast<const void*>(&integer_one) : &real_one;
    require(ASSAY_CUBLAS_LT(Matmul)(handle(), &operation_, one, product.b, &b_, product.a, &a_, &zero, product.c, &c_,
                                    product.c, &c_, &choice_.algo, workspace, cublas_workspace_bytes, stream));
  }

 private:
  bool integer_;
  kernels::WithRoom<cublasLtMatmulDescOpaque_t> operation_{};
  kernels::WithRoom<cublasLtMatrixLayoutOpaque_t> a_{}, b_{}, c_{};
  cublasLtMatmulHeuristicResult_t choice_{};
};

}  // namespace

std::optional<std::string> cublas_obstacle(const CublasProduct& product) {
  try {
    const Plan plan(product);
    return std::nullopt;
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

std::optional<std::string> cublas_version() {
  std::array<int, 3> parts{};
  for (const libraryPropertyType part : {MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL})
    if (ASSAY_CUBLAS_LT(GetProperty)(part, &parts.at(part)) != CUBLAS_STATUS_SUCCESS) return std::nullopt;
  return fmt::format("{}", fmt::join(parts, "."));
}

KnownLoad cublas_load(Work::Unit unit, Device& device) {
  const std::map<Work::Unit, CublasType> types{{Work::Unit::tf32, CublasType::tf32},
                                               {Work::Unit::f16, CublasType::f16},
                                               {Work::Unit::bf16, CublasType::bf16},
                                               {Work::Unit::fp8, CublasType::fp8},
                                               {Work::Unit::int8, CublasType::int8}};
  constexpr std::int64_t side = load_side;
  if (!types.contains(unit) || cublas_obstacle({types.at(unit), side, side, side})) return {};
  constexpr std::size_t bytes = 2 * sizeof(float) * side * side + cublas_workspace_bytes;
  const std::shared_ptr<void> memory = device.allocate(bytes);
  device.fill(memory.get(), 1, bytes);
  float* result = static_cast<float*>(memory.get()) + side * side;
  const CublasProduct product{types.at(unit), side, side, side, memory.get(), memory.get(), result};
  return {[memory, product, workspace = result + side * side, plan = Plan(product),
           stream = device.stream()]() mutable { plan.run(product, workspace, stream); },
          2.0 * side * side * side, result};
}

void cublas_multiply(const CublasProduct& product, void* workspace, cudaStream_t stream) {
  Plan(product).run(product, workspace, stream);
}

}  // namespace assay
