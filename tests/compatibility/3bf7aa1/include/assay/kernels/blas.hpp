#pragma once

// Products and vector operations. Matrices are row-major. A leading dimension is the distance between rows in
// elements, and 0 stands for the row's length. Increments are at least 1. See also tensor.hpp.

#include <cstdint>

#include "assay/kernels/context.hpp"

namespace assay::kernels {

/// c [m,n] = alpha op(a) op(b) + beta c, where op(a) is [m,k] and op(b) is [k,n].
struct Product {
  FloatType type = FloatType::f32;
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  bool transpose_a = false;
  bool transpose_b = false;
  float alpha = 1;
  float beta = 0;
  const void* a = nullptr;
  void* c = nullptr;
};

struct MatmulArgs : Product {
  const void* b = nullptr;
  std::int64_t lda = 0;
  std::int64_t ldb = 0;
  std::int64_t ldc = 0;
  const void* bias = nullptr;  ///< Optional [n], added to every row of c
};

std::size_t matmul_workspace_bytes(const MatmulArgs& args);

/// Through cuBLAS, accumulating in f32 and never in TF32. Ask the context for its handle before capturing a graph,
/// since making one allocates.
Status matmul(const MatmulArgs& args, Workspace workspace, Context& context);

/// n, k and entries are below 2^31.
struct SparseMatmulArgs : Product {
  std::int64_t entries = 0;
  const std::int64_t* b_keys = nullptr;  ///< Ascending, each row x columns + column of b as it is stored
  const void* b_values = nullptr;
};

/// For the current device.
std::size_t sparse_matmul_workspace_bytes(const SparseMatmulArgs& args);

/// Repeated keys add up, and keys outside b are ignored. Keys out of order give unspecified values.
Status sparse_matmul(const SparseMatmulArgs& args, Workspace workspace, Stream stream);

struct AsumArgs {
  std::int64_t count = 0;
  const float* x = nullptr;
  std::int64_t inc_x = 1;
  float* y = nullptr;  ///< One number, on the device
};

std::size_t asum_workspace_bytes(const AsumArgs& args);

/// y = sum(|x|)
Status asum(const AsumArgs& args, Workspace workspace, Stream stream);

struct ScalArgs {
  std::int64_t count = 0;
  float alpha = 1;
  float* x = nullptr;
  std::int64_t inc_x = 1;
};

/// x = alpha x
Status scal(const ScalArgs& args, Workspace workspace, Stream stream);

struct AxpyArgs {
  std::int64_t count = 0;
  float alpha = 1;
  const float* x = nullptr;
  std::int64_t inc_x = 1;
  float* y = nullptr;
  std::int64_t inc_y = 1;
};

/// y += alpha x
Status axpy(const AxpyArgs& args, Workspace workspace, Stream stream);

struct GemvArgs {
  std::int64_t rows = 0;  ///< Of a as it is stored
  std::int64_t cols = 0;
  bool transpose_a = false;
  float alpha = 1;
  float beta = 0;
  const float* a = nullptr;
  std::int64_t lda = 0;
  const float* x = nullptr;
  std::int64_t inc_x = 1;
  float* y = nullptr;
  std::int64_t inc_y = 1;
};

std::size_t gemv_workspace_bytes(const GemvArgs& args);

/// y = alpha op(a) x + beta y
Status gemv(const GemvArgs& args, Workspace workspace, Stream stream);

struct GerArgs {
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  float alpha = 1;
  const float* x = nullptr;  ///< [rows]
  std::int64_t inc_x = 1;
  const float* y = nullptr;  ///< [cols]
  std::int64_t inc_y = 1;
  float* a = nullptr;
  std::int64_t lda = 0;
};

/// a += alpha x y^T
Status ger(const GerArgs& args, Workspace workspace, Stream stream);

}  // namespace assay::kernels
