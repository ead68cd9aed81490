// Floats to sign bits. Loads are single elements, many at once, which reaches memory speed at any alignment.

#include "kernels/binary/product.cuh"

namespace assay::kernels::binary {
namespace {

constexpr int warps = 8;
constexpr int threads = warps * warp_lanes;

template <class T>
__device__ bool is_plus(T x) {
  return static_cast<float>(x) >= 0;
}

/// Each lane ends up with one word, whose 32 elements the whole warp reads together.
template <class T>
__global__ void __launch_bounds__(threads)
    pack_rows_kernel(const T* x, std::int64_t columns, std::int64_t all_words, Word* bits) {
  launch_dependent_grids();
  grid_dependency_sync();
  const int lane = threadIdx.x % warp_lanes;
  const std::int64_t own = std::int64_t{blockIdx.x} * threads + threadIdx.x;
  const std::int64_t words = ceil_div(columns, word_bits);
  const std::int64_t row = own / words;
  const std::int64_t column = (own - row * words) * word_bits;
  const int length = own < all_words ? static_cast<int>(min(columns - column, std::int64_t{word_bits})) : 0;

  // Rows follow each other in memory, so the warp's words are one run, with a short word at each row's end.
  const std::int64_t first = __shfl_sync(whole_warp, row * columns + column, 0);
  const T* run = x + first + lane;
  T values[warp_lanes];
  if (__all_sync(whole_warp, length == word_bits)) {
#pragma unroll
    for (int word = 0; word < warp_lanes; ++word) values[word] = run[word * word_bits];
  } else {
#pragma unroll
    for (T& value : values) {
      const int present = __shfl_sync(whole_warp, length, &value - values);
      value = lane < present ? *run : T(-1.0F);
      run += present;
    }
  }
  Word packed = 0;
#pragma unroll
  for (int word = 0; word < warp_lanes; ++word) {
    const Word signs = __ballot_sync(whole_warp, is_plus(values[word]));
    if (word == lane) packed = signs;
  }
  if (length > 0) bits[own] = packed;
}

constexpr int tile_columns = 2 * warp_lanes;

/// A thread packs 32 rows of a column. A block's words go out through shared memory, a whole sector to a column.
template <class T>
__global__ void __launch_bounds__(threads, min_blocks_per_sm(5))
    pack_columns_kernel(const T* x, std::int64_t rows, std::int64_t columns, Word* bits) {
  __shared__ Word tile[tile_columns][warps + 1];
  launch_dependent_grids();
  grid_dependency_sync();
  const int warp = threadIdx.x / warp_lanes;
  const auto tiles_across = static_cast<unsigned>(ceil_div(columns, tile_columns));
  const std::int64_t first_column = std::int64_t{blockIdx.x % tiles_across} * tile_columns;
  const std::int64_t first_word = std::int64_t{blockIdx.x / tiles_across} * warps;
  const std::int64_t first_row = (first_word + warp) * word_bits;

#pragma unroll 1
  for (int column = threadIdx.x % warp_lanes; column < tile_columns; column += warp_lanes) {
    const int present =
        first_column + column < columns ? static_cast<int>(min(rows - first_row, std::int64_t{word_bits})) : 0;
    const T* source = x + first_row * columns + first_column + column;
    T values[word_bits];
#pragma unroll
    for (int bit = 0; bit < word_bits; ++bit, source += columns) values[bit] = bit < present ? *source : T(-1.0F);
    Word packed = 0;
#pragma unroll
    for (int bit = 0; bit < word_bits; ++bit) packed |= Word{is_plus(values[bit])} << bit;
    tile[column][warp] = packed;
  }
  __syncthreads();
  const std::int64_t words = ceil_div(rows, word_bits);
  const int word = threadIdx.x % warps;
  for (int column = threadIdx.x / warps; column < tile_columns; column += threads / warps) {
    if (first_column + column < columns && first_word + word < words) {
      bits[(first_column + column) * words + first_word + word] = tile[column][word];
    }
  }
}

}  // namespace

void pack_rows(FloatType type, const void* x, std::int64_t rows, std::int64_t columns, Word* bits, Launcher& launcher) {
  const std::int64_t all_words = rows * ceil_div(columns, word_bits);
  with_float_type(type, [&](auto element) {
    using T = decltype(element);
    launcher.launch(pack_rows_kernel<T>, ceil_div(all_words, threads), threads, static_cast<const T*>(x), columns,
                    all_words, bits);
  });
}

void pack_columns(FloatType type, const void* x, std::int64_t rows, std::int64_t columns, Word* bits,
                  Launcher& launcher) {
  const std::int64_t tiles = ceil_div(columns, tile_columns) * ceil_div(rows, warps * word_bits);
  with_float_type(type, [&](auto element) {
    using T = decltype(element);
    launcher.launch(pack_columns_kernel<T>, tiles, threads, static_cast<const T*>(x), rows, columns, bits);
  });
}

}  // namespace assay::kernels::binary
