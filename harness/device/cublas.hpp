#pragma once

// cuBLASLt, for vendor peers and for ceilings. It is loaded on first use: it is large, and the program must start
// without it.

#include <optional>
#include <string>

#include "harness/device/device.hpp"

namespace assay {

enum class CublasType { f32, tf32, f16, bf16, fp8, int8 };

/// c [m,n] = a [m,k] b [n,k]^T, all row-major. `c` is i32 for int8, and otherwise f32.
struct CublasProduct {
  CublasType type;
  std::int64_t m, n, k;
  const void* a;
  const void* b;
  void* c;
};

/// Sizes must be multiples of this, and addresses of 256 bytes, for every type to get cuBLAS's best kernels.
inline constexpr std::int64_t cublas_multiple = 16;
inline constexpr std::size_t cublas_workspace_bytes = std::size_t{32} << 20;

/// Why this machine's cuBLASLt can't do it, if it can't. Only the type and the sizes matter.
std::optional<std::string> cublas_obstacle(const CublasProduct& product);

void cublas_multiply(const CublasProduct& product, void* workspace, CUstream_st* stream);

inline constexpr std::int64_t load_side = 8192;

/// A product of two such squares. It has no operations if cuBLAS is missing, or the card lacks that unit.
KnownLoad cublas_load(Work::Unit unit, Device& device);

/// Of the library that is installed, which need not be the one whose header this was compiled with.
std::optional<std::string> cublas_version();

}  // namespace assay
