#pragma once

// Products of sign matrices. The sign of x is +1 where x >= 0, so also for -0, and otherwise -1, so also for NaN.
// Bit i of word j in a packed row is 1 when element 32j + i is +1, and the bits past the last element are 0.
//
// Contracts
// - Products are exact integers, then rounded to f32, which changes none while k <= 2^24.
// - Padding bits that aren't 0 count as elements: the result is still k - 2 popcount(a xor b).
// - Tensors are contiguous device memory, aligned to their element. Outputs must not overlap inputs.
// - Results are the same bits on every run and path. Calls neither allocate nor synchronise.

#include <cstdint>

#include "assay/kernels/status.hpp"
#include "assay/kernels/types.hpp"

namespace assay::kernels {

constexpr std::int64_t packed_words(std::int64_t elements) { return (elements + 31) / 32; }

struct SignPackArgs {
  FloatType type = FloatType::f32;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  int axis = 1;                   ///< The one that is packed. A negative one counts from the end
  const void* x = nullptr;        ///< [rows,columns]
  std::uint32_t* bits = nullptr;  ///< [rows,packed_words(columns)] for axis 1, [columns,packed_words(rows)] for axis 0
};

/// Needs no workspace.
Status sign_pack(const SignPackArgs& args, Workspace workspace, Stream stream);

enum class BinaryPath {
  automatic,   ///< The fastest for the device and the shape
  wgmma,       ///< Compute capability 9.0, and k from 1 to 65,504
  mma,         ///< Compute capability 7.5 to 9.0. Later cards only emulate 1-bit tensor cores
  cuda_cores,  ///< Plain tiles of XOR and popcount
};

/// Whether the current device can take a path for this k. A call that forces one that it can't is `unavailable`.
bool binary_path_runs(BinaryPath path, std::int64_t k);

/// Weights [k,n] that were packed once along axis 0 serve as `b_bits` for any number of calls.
struct BinaryGemmArgs {
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  std::int64_t words = 0;  ///< The width of both operands, which must be `packed_words(k)`
  BinaryPath path = BinaryPath::automatic;
  const std::uint32_t* a_bits = nullptr;  ///< [m,words]
  const std::uint32_t* b_bits = nullptr;  ///< [n,words]

  float* c = nullptr;  ///< [m,n], for `binary_gemm`

  FloatType threshold_type = FloatType::f32;
  const void* threshold = nullptr;  ///< [n], for `binary_gemm_sign`
  std::uint32_t* bits = nullptr;    ///< [m,packed_words(n)], for `binary_gemm_sign`
};

/// From the sizes alone, and 0 for sizes that the calls refuse.
std::size_t binary_gemm_workspace_bytes(const BinaryGemmArgs& args);

/// c = k - 2 popcount(a xor b)
Status binary_gemm(const BinaryGemmArgs& args, Workspace workspace, Stream stream);

/// Packs `c >= threshold`, which is the next layer's input, without storing c. A NaN threshold gives 0.
Status binary_gemm_sign(const BinaryGemmArgs& args, Workspace workspace, Stream stream);

struct XnorMatmulArgs {
  FloatType type = FloatType::f32;
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  BinaryPath path = BinaryPath::automatic;
  const void* a = nullptr;  ///< [m,k]
  const void* b = nullptr;  ///< [k,n]
  float* c = nullptr;       ///< [m,n]
};

std::size_t xnor_matmul_workspace_bytes(const XnorMatmulArgs& args);

/// c = sign(a) sign(b)
Status xnor_matmul(const XnorMatmulArgs& args, Workspace workspace, Stream stream);

}  // namespace assay::kernels
