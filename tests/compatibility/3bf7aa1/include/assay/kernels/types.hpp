#pragma once

#include <cstddef>

struct CUstream_st;

namespace assay::kernels {

/// The same type as `cudaStream_t`, named here so that callers need no CUDA header.
using Stream = CUstream_st*;

/// How floating-point tensors are stored. Arithmetic is in f32 or wider.
enum class FloatType { f32, f16, bf16 };

/// Device memory that the caller owns, aligned to `workspace_alignment`. It need not be initialised.
struct Workspace {
  void* data = nullptr;
  std::size_t bytes = 0;
};

inline constexpr std::size_t workspace_alignment = 16;

}  // namespace assay::kernels
