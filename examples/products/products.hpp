#pragma once

#include <assay/assay.hpp>

/// c [m,n] = a [m,k] b [n,k]^T, where the rows of a and b may have gaps between them.
struct Product {
  assay::DType operand_type, result_type;
  std::int64_t m, n, k;
  const void* a;
  const void* b;
  void* c;
  std::int64_t a_stride, b_stride;
};

/// From the tensors a, b and c.
Product product_in(const assay::Call& call);

/// On tensor cores, which take f32 operands as TF32.
void multiply(const Product& product, CUstream_st* stream);

/// The same for e4m3 operands, where each `block` of k has one scale in a and one in b.
struct Scales {
  const float* a;
  const float* b;
  std::int64_t block;
  std::int64_t b_step = 1;  ///< From one block's scale to the next
};

inline constexpr std::size_t cublas_workspace_bytes = std::size_t{32} << 20;

/// The result must be f32, since it is added to for each block.
void multiply_scaled(const Product& product, const Scales& scales, void* workspace, CUstream_st* stream);

/// Rounds sums to the type of `result`.
void store_rounded(const float* sums, const assay::Tensor& result, CUstream_st* stream);

/// Why this GPU's tensor cores can't take these operands, if they can't.
std::optional<std::string> tensor_core_obstacle(const assay::Call& call);

/// What a variant needs for `cublas_workspace_bytes`, followed by the sums in f32.
std::size_t workspace_with_sums(const assay::Call& call);
Product into_workspace(const assay::Call& call);
