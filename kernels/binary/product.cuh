#pragma once

// What the paths of a binary product share. README.md explains the design.

#include "kernels/binary/tuning.hpp"
#include "kernels/common/arena.hpp"
#include "kernels/common/launch.cuh"
#include "kernels/common/math.cuh"

namespace assay::kernels::binary {

using Word = std::uint32_t;
inline constexpr int word_bits = 32;

/// Writes `c`, or else `bits`.
struct Product {
  int m, n, k, words;
  const Word* a;
  const Word* b;
  float* c;
  FloatType threshold_type;
  const void* threshold;
  Word* bits;

  /// NaN past the last column, which keeps padding bits 0.
  __device__ float threshold_at(int column) const {
    if (!bits || column >= n) return not_a_number;
    if (threshold_type == FloatType::f16) return static_cast<const __half*>(threshold)[column];
    if (threshold_type == FloatType::bf16) return static_cast<const __nv_bfloat16*>(threshold)[column];
    return static_cast<const float*>(threshold)[column];
  }

  /// A whole warp calls this, for one row and an aligned run of 32 columns.
  __device__ void emit(int row, int column, int mismatches, float limit) const {
    const auto dot = static_cast<float>(k - 2 * mismatches);
    const bool inside = row < m && column < n;
    if (!bits) {
      if (inside) c[std::int64_t{row} * n + column] = dot;
      return;
    }
    const Word signs = __ballot_sync(whole_warp, dot >= limit);
    if (inside && column % word_bits == 0)
      bits[std::int64_t{row} * ceil_div(n, word_bits) + column / word_bits] = signs;
  }
};

/// Whether every row of a packed matrix starts on a 16-byte boundary.
inline bool rows_are_aligned(const Word* matrix, int words) {
  return words % 4 == 0 && reinterpret_cast<std::uintptr_t>(matrix) % 16 == 0;
}

void pack_rows(FloatType type, const void* x, std::int64_t rows, std::int64_t columns, Word* bits, Launcher& launcher);
void pack_columns(FloatType type, const void* x, std::int64_t rows, std::int64_t columns, Word* bits,
                  Launcher& launcher);

void multiply_on_cuda_cores(const Product& product, Launcher& launcher);

inline constexpr int thin_rows = tuning.max_thin_rows;
inline bool is_small(std::int64_t m, std::int64_t n, std::int64_t k) {
  return m * n <= (k <= tuning.small_k ? 4 : 1) * tuning.max_small_results;
}
void multiply_by_mma(const Product& product, Launcher& launcher);

/// The wgmma path hands its counts on in 16 bits.
inline constexpr int max_wgmma_words = 0xFFFF / word_bits;

inline constexpr int wgmma_shared_bytes = 227 * 1024;

struct WgmmaScratch {
  int pitch;     ///< Of `copies`, in words: whole cache lines
  int* ones;     ///< [m + n]: each row's popcount
  Word* copies;  ///< [m + n, pitch]: the rows of an operand that TMA can't read where they are

  WgmmaScratch(Arena& arena, std::int64_t rows, int words)
      : pitch(ceil_div(words, 32) * 32), ones(arena.take<int>(rows)), copies(arena.take<Word>(rows * pitch)) {}
};

void survey_rows(const Product& product, const WgmmaScratch& scratch, Launcher& launcher);
void multiply_by_wgmma(const Product& product, const WgmmaScratch& scratch, Launcher& launcher);

}  // namespace assay::kernels::binary
