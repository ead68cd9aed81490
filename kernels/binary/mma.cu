// Products on 1-bit mma.sync, fed straight from global memory. A sum of popcounts doesn't care in which order it meets
// the bits, so each lane's fragment is simply whichever words it can load best.

#include <algorithm>

#include "kernels/binary/product.cuh"

namespace assay::kernels::binary {
namespace {

constexpr int group = 8;  ///< Rows of an operand that a warp loads at once, with four lanes to a row
constexpr int chunk_words = 16;
constexpr int warp_columns = 32;
constexpr int column_groups = warp_columns / group;
constexpr int max_warps = 8;
constexpr int wide_warps = 4;

#define ASSAY_MMA_16X8(operation, sums, wide, narrow)               \
  asm("mma.sync.aligned.m16n8k256.row.col.s32.b1.b1.s32." operation \
      ".popc {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])  \
      : "r"(wide.x), "r"(wide.y), "r"(wide.z), "r"(wide.w), "r"(narrow.x), "r"(narrow.y))

/// 16 rows against 8, over 256 bits. `wide` holds two words each of two rows, interleaved.
__device__ void add_mismatches(int (&sums)[4], uint4 wide, uint2 narrow) {
#if __CUDA_ARCH__ >= 900
  // Hopper emulates XOR at a sixth of the rate of AND.
  ASSAY_MMA_16X8("and", sums, wide, make_uint2(~narrow.x, ~narrow.y));
  ASSAY_MMA_16X8("and", sums, make_uint4(~wide.x, ~wide.y, ~wide.z, ~wide.w), narrow);
#elif __CUDA_ARCH__ >= 800
  ASSAY_MMA_16X8("xor", sums, wide, narrow);
#else
  const auto quarter = [](int& first, int& second, Word left, Word right) {
    asm("mma.sync.aligned.m8n8k128.row.col.s32.b1.b1.s32.xor.popc {%0,%1}, {%2}, {%3}, {%0,%1};"
        : "+r"(first), "+r"(second)
        : "r"(left), "r"(right));
  };
  quarter(sums[0], sums[1], wide.x, narrow.x);
  quarter(sums[2], sums[3], wide.y, narrow.x);
  quarter(sums[0], sums[1], wide.z, narrow.y);
  quarter(sums[2], sums[3], wide.w, narrow.y);
#endif
}

/// This lane's four words of a chunk, and zeros outside the matrix. What is read `once` leaves L1 to the other operand.
template <bool aligned, bool once = false>
__device__ uint4 load_quad(const Word* matrix, int row, int rows, int chunk, int words) {
  const int word = chunk * chunk_words + threadIdx.x % 4 * (aligned ? 4 : 1);
  const Word* source = matrix + std::int64_t{row} * words + word;
  const int left = row < rows ? words - word : 0;
  if constexpr (aligned && once) {
    uint4 quad{};
    if (left > 0)
      asm volatile("ld.global.L1::no_allocate.L2::128B.v4.b32 {%0, %1, %2, %3}, [%4];"
                   : "=r"(quad.x), "=r"(quad.y), "=r"(quad.z), "=r"(quad.w)
                   : "l"(source));
    return quad;
  }
  if constexpr (aligned) return left > 0 ? *reinterpret_cast<const uint4*>(source) : uint4{};
  return {left > 0 ? source[0] : 0, left > 4 ? source[4] : 0, left > 8 ? source[8] : 0, left > 12 ? source[12] : 0};
}

/// A block is `across` warps side by side, and as many such teams as divide k between them.
template <int row_groups, int across, bool aligned>
__global__ void __launch_bounds__(across == 1 ? max_warps * warp_lanes : across * warp_lanes, 2)
    mma_kernel(Product product) {
  constexpr int block_rows = row_groups * group;
  constexpr int block_columns = across * warp_columns;
  constexpr int chunks_at_once = row_groups <= 2 ? 2 : 1;
  constexpr int pitch = block_columns + 4;  // Spreads a fragment over all banks
  __shared__ int totals[block_rows * pitch];
  const int lane = threadIdx.x % warp_lanes;
  const int warp = threadIdx.x / warp_lanes;
  const int teams = blockDim.x / warp_lanes / across;
  const int own_columns = warp % across * warp_columns;
  const int first_row = blockIdx.x % ceil_div(product.m, block_rows) * block_rows;
  const int first_column = blockIdx.x / ceil_div(product.m, block_rows) * block_columns + own_columns;
  for (int i = threadIdx.x; i < block_rows * pitch && across == 1; i += blockDim.x) totals[i] = 0;
  grid_dependency_sync();

  int sums[row_groups][column_groups / 2][4] = {};
  for (int chunk = warp / across * chunks_at_once; chunk * chunk_words < product.words;
       chunk += teams * chunks_at_once) {
    uint4 b[chunks_at_once][column_groups];
    uint4 a[chunks_at_once][row_groups];
#pragma unroll
    for (int part = 0; part < chunks_at_once; ++part) {
#pragma unroll
      for (int j = 0; j < column_groups; ++j) {
        b[part][j] = load_quad<aligned, true>(product.b, first_column + j * group + lane / 4, product.n, chunk + part,
                                              product.words);
      }
#pragma unroll
      for (int i = 0; i < row_groups; ++i) {
        a[part][i] =
            load_quad<aligned>(product.a, first_row + i * group + lane / 4, product.m, chunk + part, product.words);
      }
    }
#pragma unroll
    for (int step = 0; step < chunks_at_once * row_groups * column_groups / 2; ++step) {
      const int j = step % 2;
      const int i = step / 2 % row_groups;
      const int part = step / 2 / row_groups;
      const uint4 upper = b[part][2 * j];
      const uint4 lower = b[part][2 * j + 1];
      add_mismatches(sums[i][j], {upper.x, lower.x, upper.y, lower.y}, {a[part][i].x, a[part][i].y});
      add_mismatches(sums[i][j], {upper.z, lower.z, upper.w, lower.w}, {a[part][i].z, a[part][i].w});
    }
  }

  __syncthreads();
#pragma unroll
  for (int step = 0; step < row_groups * 8; ++step) {
    const int row = step / 8 * group + lane % 4 * 2 + step % 2;
    int& total = totals[row * pitch + own_columns + step / 2 % 4 * group + lane / 4];
    const int sum = sums[step / 8][step / 4 % 2][step % 4];
    if constexpr (across == 1) {
      atomicAdd(&total, sum);
    } else {
      total = sum;
    }
  }
  __syncthreads();
  const float limit = product.threshold_at(first_column + lane);
  for (int row = warp / across; row < min(block_rows, product.m - first_row); row += teams) {
    product.emit(first_row + row, first_column + lane, totals[row * pitch + own_columns + lane], limit);
  }
}

bool both_aligned(const Product& product) {
  return rows_are_aligned(product.a, product.words) && rows_are_aligned(product.b, product.words);
}

template <int row_groups, int across>
void launch(const Product& product, int warps, Launcher& launcher) {
  const std::int64_t blocks =
      std::int64_t{ceil_div(product.m, row_groups * group)} * ceil_div(product.n, across * warp_columns);
  launcher.launch(both_aligned(product) ? mma_kernel<row_groups, across, true> : mma_kernel<row_groups, across, false>,
                  blocks, warps * warp_lanes, product);
}

/// Divides k between as many warps as it takes to fill the device.
template <int row_groups>
void launch_thin(const Product& product, Launcher& launcher) {
  const int wanted_warps = 32 * launcher.multiprocessors();
  const int useful = ceil_div(product.words, chunk_words * (row_groups <= 2 ? 2 : 1));
  const int warps = std::min(useful, ceil_div(wanted_warps, ceil_div(product.n, warp_columns)));
  launch<row_groups, 1>(product, std::clamp(warps, 1, max_warps), launcher);
}

}  // namespace

void multiply_by_mma(const Product& product, Launcher& launcher) {
  if (product.m <= group) return launch_thin<1>(product, launcher);
  if (product.m <= 2 * group) return launch_thin<2>(product, launcher);
  // Two blocks of 32 rows, the second reading `b` from L2, beat one of 64 unless loads are single words.
  if (product.m <= (both_aligned(product) ? thin_rows : 4 * group)) return launch_thin<4>(product, launcher);
  if (product.m <= thin_rows) return launch_thin<thin_rows / group>(product, launcher);
  if (is_small(product.m, product.n, product.k)) return launch_thin<2>(product, launcher);
  launch<thin_rows / group, wide_warps>(product, wide_warps, launcher);
}

}  // namespace assay::kernels::binary
