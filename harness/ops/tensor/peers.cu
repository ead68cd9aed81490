#include <cusparse.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cub/device/device_reduce.cuh>
#include <cub/device/device_segmented_reduce.cuh>

#include "harness/ops/tensor/peers.hpp"
#include "kernels/common/arguments.hpp"
#include "kernels/runtime/blas_status.hpp"
#include "kernels/tensor/pair_sort.cuh"

#define ASSAY_SPARSE(name, ...) sparse_status("cusparse" #name, ASSAY_CUSPARSE(name)(__VA_ARGS__))

namespace assay::ops::peers {
namespace {

Status sparse_status(const char* call, cusparseStatus_t status) {
  if (status == CUSPARSE_STATUS_SUCCESS) return {};
  return {Status::Code::cuda_error, call, ASSAY_CUSPARSE(GetErrorString).text(status)};
}

template <class Body>
Status with_blas(Context& context, Body body) {
  cublasHandle_t handle = nullptr;
  ASSAY_TRY(context.blas(handle));
  return body(handle);
}

struct Csr {
  std::int64_t rows, columns;
  int* starts;
  int* indices;
  std::size_t scratch_bytes;
  std::byte* scratch;

  Csr(const kernels::SparseMatmulArgs& args, kernels::Arena& arena)
      : rows(args.transpose_b ? args.n : args.k),
        columns(args.transpose_b ? args.k : args.n),
        starts(arena.take<int>(rows + 1)),
        indices(arena.take<int>(args.entries)),
        scratch_bytes((std::size_t{32} << 20) + 32 * args.entries),
        scratch(arena.take<std::byte>(scratch_bytes)) {}
};

__global__ void compress_kernel(const std::int64_t* keys, int entries, Csr csr) {
  const std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i <= csr.rows) csr.starts[i] = kernels::lower_bound(entries, i * csr.columns, [&](int at) { return keys[at]; });
  if (i < entries) csr.indices[i] = static_cast<int>(keys[i] % csr.columns);
}

struct Descriptors {
  cusparseConstSpMatDescr_t b = nullptr;
  cusparseConstDnMatDescr_t a = nullptr;
  cusparseDnMatDescr_t c = nullptr;

  ~Descriptors() {
    if (b != nullptr) ASSAY_CUSPARSE(DestroySpMat)(b);
    if (a != nullptr) ASSAY_CUSPARSE(DestroyDnMat)(a);
    if (c != nullptr) ASSAY_CUSPARSE(DestroyDnMat)(c);
  }
};

struct RowStart {
  std::int64_t length;
  __host__ __device__ std::int64_t operator()(std::int64_t row) const { return row * length; }
};

cudaError_t sum_rows(const kernels::ReduceSumArgs& args, void* scratch, std::size_t& bytes, Stream stream) {
  const kernels::AxisView view(args.shape, args.axis);
  const auto* x = static_cast<const float*>(args.x);
  auto* y = static_cast<float*>(args.y);
  if (view.outer == 1) return cub::DeviceReduce::Sum(scratch, bytes, x, y, view.length, stream);
  const auto starts =
      thrust::make_transform_iterator(thrust::make_counting_iterator<std::int64_t>(0), RowStart{view.length});
  return cub::DeviceSegmentedReduce::Sum(scratch, bytes, x, y, view.outer, starts, starts + 1, stream);
}

}  // namespace

bool has_cusparse() { return static_cast<bool>(ASSAY_CUSPARSE(Create)); }

Status asum(const kernels::AsumArgs& args, Workspace, Context& context) {
  return with_blas(context, [&](cublasHandle_t handle) {
    ASSAY_TRY(ASSAY_BLAS(SetPointerMode, handle, CUBLAS_POINTER_MODE_DEVICE));
    const Status status = ASSAY_BLAS(Sasum_64, handle, args.count, args.x, args.inc_x, args.y);
    ASSAY_TRY(ASSAY_BLAS(SetPointerMode, handle, CUBLAS_POINTER_MODE_HOST));
    return status;
  });
}

Status scal(const kernels::ScalArgs& args, Workspace, Context& context) {
  return with_blas(context, [&](cublasHandle_t handle) {
    return ASSAY_BLAS(Sscal_64, handle, args.count, &args.alpha, args.x, args.inc_x);
  });
}

Status axpy(const kernels::AxpyArgs& args, Workspace, Context& context) {
  return with_blas(context, [&](cublasHandle_t handle) {
    return ASSAY_BLAS(Saxpy_64, handle, args.count, &args.alpha, args.x, args.inc_x, args.y, args.inc_y);
  });
}

// cuBLAS is column-major, so it sees the transpose of a.

Status gemv(const kernels::GemvArgs& args, Workspace, Context& context) {
  return with_blas(context, [&](cublasHandle_t handle) {
    return ASSAY_BLAS(Sgemv_64, handle, args.transpose_a ? CUBLAS_OP_N : CUBLAS_OP_T, args.cols, args.rows, &args.alpha,
                      args.a, args.cols, args.x, args.inc_x, &args.beta, args.y, args.inc_y);
  });
}

Status ger(const kernels::GerArgs& args, Workspace, Context& context) {
  return with_blas(context, [&](cublasHandle_t handle) {
    return ASSAY_BLAS(Sger_64, handle, args.cols, args.rows, &args.alpha, args.y, args.inc_y, args.x, args.inc_x,
                      args.a, args.cols);
  });
}

std::size_t sparse_matmul_workspace_bytes(const kernels::SparseMatmulArgs& args) {
  kernels::Arena arena;
  Csr(args, arena);
  return arena.used();
}

/// cuSPARSE wants the sparse matrix on the left, so it is asked for the transpose of c: op(b)^T op(a)^T.
Status sparse_matmul(const kernels::SparseMatmulArgs& args, Workspace workspace, Stream stream) {
  constexpr int threads = 256;
  static cusparseHandle_t handle = nullptr;  // A worker uses one device, and keeps it to the end
  if (handle == nullptr) ASSAY_TRY(ASSAY_SPARSE(Create, &handle));
  ASSAY_TRY(ASSAY_SPARSE(SetStream, handle, stream));
  kernels::Arena arena(workspace.data);
  const Csr csr(args, arena);
  compress_kernel<<<std::max(args.entries, csr.rows) / threads + 1, threads, 0, stream>>>(
      args.b_keys, static_cast<int>(args.entries), csr);

  Descriptors of;
  ASSAY_TRY(ASSAY_SPARSE(CreateConstCsr, &of.b, csr.rows, csr.columns, args.entries, csr.starts, csr.indices,
                         args.b_values, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F));
  ASSAY_TRY(ASSAY_SPARSE(CreateConstDnMat, &of.a, args.k, args.m, args.transpose_a ? args.m : args.k, args.a,
                         CUDA_R_32F, args.transpose_a ? CUSPARSE_ORDER_ROW : CUSPARSE_ORDER_COL));
  ASSAY_TRY(ASSAY_SPARSE(CreateDnMat, &of.c, args.n, args.m, args.n, args.c, CUDA_R_32F, CUSPARSE_ORDER_COL));
  const auto turn = args.transpose_b ? CUSPARSE_OPERATION_NON_TRANSPOSE : CUSPARSE_OPERATION_TRANSPOSE;
  std::size_t bytes = 0;
  ASSAY_TRY(ASSAY_SPARSE(SpMM_bufferSize, handle, turn, CUSPARSE_OPERATION_NON_TRANSPOSE, &args.alpha, of.b, of.a,
                         &args.beta, of.c, CUDA_R_32F, CUSPARSE_SPMM_ALG_DEFAULT, &bytes));
  ASSAY_REQUIRE(bytes <= csr.scratch_bytes, "cuSPARSE wants a larger buffer");
  return ASSAY_SPARSE(SpMM, handle, turn, CUSPARSE_OPERATION_NON_TRANSPOSE, &args.alpha, of.b, of.a, &args.beta, of.c,
                      CUDA_R_32F, CUSPARSE_SPMM_ALG_DEFAULT, csr.scratch);
}

std::size_t reduce_sum_workspace_bytes(const kernels::ReduceSumArgs& args) {
  std::size_t bytes = 0;
  sum_rows(args, nullptr, bytes, nullptr);
  return bytes;
}

Status reduce_sum(const kernels::ReduceSumArgs& args, Workspace workspace, Stream stream) {
  return kernels::status_of("CUB", sum_rows(args, workspace.data, workspace.bytes, stream));
}

}  // namespace assay::ops::peers
