#pragma once

// Tiles of 16 rows in shared memory, each owned by one warp, and their products on tensor cores.

#include <cuda_bf16.h>
#include <mma.h>

#include "attention.hpp"

namespace flash {

inline constexpr int tile = 16;
inline constexpr int lanes = 32;

template <class T, int width>
struct alignas(32) Tile {
  T at[tile][width];
};

using Operand = Tile<__nv_bfloat16, max_head_dim>;
using Sums = Tile<float, max_head_dim>;
using Scores = Tile<float, tile>;
using Weights = Tile<__nv_bfloat16, tile>;

/// Calls `body(row, column)` across the warp, for `columns` rounded up to whole tiles.
template <class Body>
__device__ void for_each(int columns, Body body) {
  const int padded = (columns + tile - 1) / tile * tile;
  for (int i = threadIdx.x; i < tile * padded; i += lanes) body(i / padded, i % padded);
  __syncwarp();
}

/// One head's positions from `first` on.
struct Rows {
  std::int64_t head, first, end;
  int dim;

  __device__ bool has(int row, int column = 0) const { return first + row < end && column < dim; }

  __device__ __nv_bfloat16& in(const HeadsView& view, int row, int column) const {
    return static_cast<__nv_bfloat16*>(
        view.data)[head * view.head_stride + (first + row) * view.position_stride + column * view.dim_stride];
  }

  __device__ void load(Operand& target, const HeadsView& view) const {
    for_each(dim, [&](int row, int column) {
      target.at[row][column] = has(row, column) ? in(view, row, column) : __float2bfloat16(0);
    });
  }
};

/// c += a b, where `columns` is c's width and `depth` the length of each sum. A transposed operand is stored the other
/// way round.
template <bool transpose_a, bool transpose_b, int c_width, int a_width, int b_width>
__device__ void multiply_add([[maybe_unused]] Tile<float, c_width>& c,
                             [[maybe_unused]] const Tile<__nv_bfloat16, a_width>& a,
                             [[maybe_unused]] const Tile<__nv_bfloat16, b_width>& b, [[maybe_unused]] int columns,
                             [[maybe_unused]] int depth) {
#if __CUDA_ARCH__ >= 800
  using namespace nvcuda::wmma;
  fragment<matrix_a, tile, tile, tile, __nv_bfloat16, std::conditional_t<transpose_a, col_major, row_major>> left;
  fragment<matrix_b, tile, tile, tile, __nv_bfloat16, std::conditional_t<transpose_b, col_major, row_major>> right;
  fragment<accumulator, tile, tile, tile, float> sums;
  for (int column = 0; column < columns; column += tile) {
    load_matrix_sync(sums, &c.at[0][column], c_width, mem_row_major);
    for (int step = 0; step < depth; step += tile) {
      load_matrix_sync(left, &a.at[0][step], a_width);
      load_matrix_sync(right, &b.at[0][transpose_b ? step : column], b_width);
      mma_sync(sums, left, right, sums);
    }
    store_matrix_sync(&c.at[0][column], sums, c_width, mem_row_major);
  }
  __syncwarp();
#endif
}

/// scores = a b^T
__device__ inline void dot_products(Scores& scores, const Operand& a, const Operand& b, int dim) {
  for_each(tile, [&](int row, int column) { scores.at[row][column] = 0; });
  multiply_add<false, true>(scores, a, b, tile, dim);
}

}  // namespace flash
