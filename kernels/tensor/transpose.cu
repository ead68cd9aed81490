#include "kernels/common/divisor.cuh"
#include "kernels/common/pack.cuh"
#include "kernels/tensor/transpose.cuh"

namespace assay::kernels {
namespace {

constexpr int threads = 256;
constexpr int tile_elements = 4096;

/// A tile is square unless the matrix is narrower or flatter than that.
struct Tiling {
  std::int64_t rows, columns;
  int row_bits, column_bits;
  Divisor tiles_down, tiles_across;
};

template <class T>
__global__ __launch_bounds__(threads) void transpose_kernel(const T* source, T* target, Tiling tiling) {
  constexpr int each = tile_elements / threads;
  __shared__ unsigned tile[2 * tile_elements];
  grid_dependency_sync();
  const auto [band, across] = tiling.tiles_across.divide(blockIdx.x);
  const auto [matrix, down] = tiling.tiles_down.divide(band);
  const int tile_rows = 1 << tiling.row_bits;
  const int tile_columns = 1 << tiling.column_bits;
  const int rows = static_cast<int>(min(std::int64_t{tile_rows}, tiling.rows - down * tile_rows));
  const int columns = static_cast<int>(min(std::int64_t{tile_columns}, tiling.columns - across * tile_columns));
  source += (matrix * tiling.rows + down * tile_rows) * tiling.columns + across * tile_columns;
  target += (matrix * tiling.columns + across * tile_columns) * tiling.rows + down * tile_rows;

  T loaded[each];
#pragma unroll
  for (int i = 0; i < each; ++i) {
    const int row = (i * threads + threadIdx.x) >> tiling.column_bits;
    const int column = (i * threads + threadIdx.x) & (tile_columns - 1);
    loaded[i] = row < rows && column < columns ? source[row * tiling.columns + column] : T();
  }
#pragma unroll
  for (int i = 0; i < each; ++i) {
    const int place = i * threads + threadIdx.x;
    tile[place + (place >> tiling.column_bits)] = loaded[i];
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < each; ++i) {
    const int column = (i * threads + threadIdx.x) >> tiling.row_bits;
    const int row = (i * threads + threadIdx.x) & (tile_rows - 1);
    if (row < rows && column < columns)
      target[column * tiling.rows + row] = static_cast<T>(tile[row * (tile_columns + 1) + column]);
  }
}

}  // namespace

void queue_transpose(Launcher& launcher, FloatType type, const void* source, void* target, std::int64_t matrices,
                     std::int64_t rows, std::int64_t columns) {
  const int tile_rows = power_of_two_for(rows, tile_elements / power_of_two_for(columns, 64));
  const int tile_columns = power_of_two_for(columns, tile_elements / tile_rows);
  const std::int64_t down = ceil_div(rows, tile_rows);
  const std::int64_t across = ceil_div(columns, tile_columns);
  with_bits_type(type, [&](auto zero) {
    using T = decltype(zero);
    launcher.launch(transpose_kernel<T>, matrices * down * across, threads, static_cast<const T*>(source),
                    static_cast<T*>(target),
                    Tiling{.rows = rows,
                           .columns = columns,
                           .row_bits = __builtin_ctz(tile_rows),
                           .column_bits = __builtin_ctz(tile_columns),
                           .tiles_down = down,
                           .tiles_across = across});
  });
}

}  // namespace assay::kernels
