// Through cuBLASLt, which leaves the state of the context's handle as its user set it.

#include "assay/kernels/blas.hpp"
#include "kernels/common/arguments.hpp"
#include "kernels/runtime/blas_status.hpp"
#include "kernels/tensor/unary.cuh"

namespace assay::kernels {
namespace {

constexpr std::size_t blas_workspace_bytes = std::size_t{32} << 20;  // What cuBLAS recommends for Hopper
constexpr std::uint32_t blas_alignment = 256;

struct Matrix {
  const void* data;
  FloatType type;
  std::int64_t rows, columns, pitch;

  Matrix(const void* start, FloatType element, std::int64_t height, std::int64_t width, bool transposed,
         std::int64_t leading)
      : data(start),
        type(element),
        rows(transposed ? width : height),
        columns(transposed ? height : width),
        pitch(leading == 0 ? columns : leading) {}

  bool has_aligned_rows() const {
    return (reinterpret_cast<std::uintptr_t>(data) | pitch * element_bytes(type)) % 16 == 0;
  }
  bool fits() const { return columns >= 0 && pitch >= columns && addressable({rows, pitch}); }

  /// cuBLAS is column-major, so it sees the transpose.
  Status describe(WithRoom<cublasLtMatrixLayoutOpaque_t>& layout, cublasLtMatmulPreference_t preference,
                  cublasLtMatmulPreferenceAttributes_t alignment_attribute) const {
    const cudaDataType element = type == FloatType::f32   ? CUDA_R_32F
                                 : type == FloatType::f16 ? CUDA_R_16F
                                                          : CUDA_R_16BF;
    const auto low_bits = static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(data)) | blas_alignment;
    const std::uint32_t alignment = low_bits & -low_bits;
    ASSAY_TRY(ASSAY_BLAS_LT(MatrixLayoutInit_internal, &layout, sizeof layout, element, columns, rows, pitch));
    return ASSAY_BLAS_LT(MatmulPreferenceSetAttribute, preference, alignment_attribute, &alignment, sizeof alignment);
  }
};

template <class Value>
Status set(cublasLtMatmulDescOpaque_t& operation, cublasLtMatmulDescAttributes_t attribute, Value value) {
  return ASSAY_BLAS_LT(MatmulDescSetAttribute, &operation, attribute, &value, sizeof value);
}

template <class Value>
Status set(cublasLtMatmulPreferenceOpaque_t& preference, cublasLtMatmulPreferenceAttributes_t attribute, Value value) {
  return ASSAY_BLAS_LT(MatmulPreferenceSetAttribute, &preference, attribute, &value, sizeof value);
}

/// Asks for the transpose of c: op(b)^T op(a)^T.
Status call_cublas(const MatmulArgs& product, const Matrix& a, const Matrix& b, const Matrix& c, Workspace workspace,
                   Context& context) {
  cublasHandle_t blas = nullptr;
  ASSAY_TRY(context.blas(blas));
  const auto handle = reinterpret_cast<cublasLtHandle_t>(blas);  // As cuBLAS documents

  WithRoom<cublasLtMatmulDescOpaque_t> operation{};
  ASSAY_TRY(ASSAY_BLAS_LT(MatmulDescInit_internal, &operation, sizeof operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  ASSAY_TRY(set(operation, CUBLASLT_MATMUL_DESC_TRANSA, product.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N));
  ASSAY_TRY(set(operation, CUBLASLT_MATMUL_DESC_TRANSB, product.transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N));
  if (product.bias != nullptr) {
    ASSAY_TRY(set(operation, CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS));
    ASSAY_TRY(set(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, product.bias));
  }

  WithRoom<cublasLtMatmulPreferenceOpaque_t> preference{};
  ASSAY_TRY(ASSAY_BLAS_LT(MatmulPreferenceInit_internal, &preference, sizeof preference));
  ASSAY_TRY(set(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, blas_workspace_bytes));
  // The other ways to split k round partial sums to c's type.
  ASSAY_TRY(set(preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE}));
  WithRoom<cublasLtMatrixLayoutOpaque_t> first{}, second{}, result{};
  ASSAY_TRY(b.describe(first, &preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES));
  ASSAY_TRY(a.describe(second, &preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES));
  ASSAY_TRY(c.describe(result, &preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES));
  ASSAY_TRY(c.describe(result, &preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES));

  cublasLtMatmulHeuristicResult_t choice{};
  int found = 0;
  ASSAY_TRY(ASSAY_BLAS_LT(MatmulAlgoGetHeuristic, handle, &operation, &first, &second, &result, &result, &preference, 1,
                          &choice, &found));
  if (found == 0) return {Status::Code::unavailable, "matmul", "cuBLAS has no kernel for this product on this device"};
  void* scratch =
      static_cast<std::byte*>(workspace.data) + -reinterpret_cast<std::uintptr_t>(workspace.data) % blas_alignment;
  return ASSAY_BLAS_LT(Matmul, handle, &operation, &product.alpha, b.data, &first, a.data, &second, &product.beta,
                       c.data, &result, product.c, &result, &choice.algo, scratch, blas_workspace_bytes,
                       context.stream());
}

struct RescaleAndAdd : Rescale {
  float sign;
  __device__ float operator()(float c, float bias) const { return sign * (Rescale::operator()(c) + bias); }
};

/// c = sign (beta c + bias)
Status start_from_bias(const MatmulArgs& args, float sign, std::int64_t pitch, Stream stream) {
  return launch_typed("matmul", args.type, stream, [&](Launcher& launcher, auto zero) {
    using T = decltype(zero);
    T* c = static_cast<T*>(args.c);
    if (args.bias == nullptr) return update(launcher, c, args.m, args.n, pitch, Rescale{sign * args.beta});
    update(launcher, c, args.m, args.n, pitch, RescaleAndAdd{{args.beta}, sign},
           along_other_axes(std::int64_t{}, Plain<T>(args.bias), args.n, 1));
  });
}

}  // namespace

std::size_t matmul_workspace_bytes(const MatmulArgs&) { return blas_workspace_bytes + blas_alignment; }

Status matmul(const MatmulArgs& args, Workspace workspace, Context& context) {
  const Matrix a(args.a, args.type, args.m, args.k, args.transpose_a, args.lda);
  const Matrix b(args.b, args.type, args.k, args.n, args.transpose_b, args.ldb);
  const Matrix c(args.c, args.type, args.m, args.n, false, args.ldc);
  ASSAY_REQUIRE(args.m >= 0 && args.n >= 0 && args.k >= 0, "a size is negative");
  ASSAY_REQUIRE(a.fits(), "lda is less than a's row, or a is too large");
  ASSAY_REQUIRE(b.fits(), "ldb is less than b's row, or b is too large");
  ASSAY_REQUIRE(c.fits(), "ldc is less than c's row, or c is too large");
  ASSAY_REQUIRE_TENSOR(a, args.m * args.k);
  ASSAY_REQUIRE_TENSOR(b, args.k * args.n);
  ASSAY_REQUIRE_TENSOR(c, args.m * args.n);
  ASSAY_REQUIRE_WORKSPACE(matmul_workspace_bytes(args));
  if (args.m * args.n == 0 || args.k == 0) return start_from_bias(args, 1, c.pitch, context.stream());

  // Two of cuBLAS's ways round a 16-bit product before they add to it, which loses what cancels: a bias after a kernel
  // for unaligned rows, and a beta of exactly 1. A beta of -1 on the negated addend avoids both.
  const bool is_f32 = args.type == FloatType::f32;
  const auto low_bits = reinterpret_cast<std::uintptr_t>(args.bias) | args.n * element_bytes(args.type);
  const bool aligned = is_f32 || (a.has_aligned_rows() && b.has_aligned_rows() && c.has_aligned_rows());
  if ((is_f32 || args.beta != 1) && (args.bias == nullptr || (low_bits % 16 == 0 && aligned))) {
    const Status status = call_cublas(args, a, b, c, workspace, context);
    if (status.ok() || args.bias == nullptr) return status;  // Only some of its kernels add a bias
  }
  ASSAY_TRY(start_from_bias(args, -1, c.pitch, context.stream()));
  MatmulArgs rest = args;
  rest.beta = -1;
  rest.bias = nullptr;
  return call_cublas(rest, a, b, c, workspace, context);
}

}  // namespace assay::kernels
