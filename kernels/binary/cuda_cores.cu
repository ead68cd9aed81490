// The classic kernel: tiles in shared memory, XOR and popcount. The rate of popcounts bounds it.

#include "kernels/binary/product.cuh"

namespace assay::kernels::binary {
namespace {

constexpr int side = 32;
constexpr int warps = 8;
constexpr int rows_per_warp = side / warps;

__global__ void xor_popcount_kernel(Product product) {
  __shared__ Word a[side][side];
  __shared__ Word b[side][side + 1];  // Lanes read different rows, which the extra word puts in different banks
  grid_dependency_sync();
  const int lane = threadIdx.x % warp_lanes;
  const int own_rows = threadIdx.x / warp_lanes * rows_per_warp;
  const int first_row = blockIdx.x / ceil_div(product.n, side) * side;
  const int first_column = blockIdx.x % ceil_div(product.n, side) * side;

  int mismatches[rows_per_warp] = {};
  for (int first_word = 0; first_word < product.words; first_word += side) {
    const auto word_of = [&](const Word* matrix, int row, int rows) {
      const int word = first_word + lane;
      return row < rows && word < product.words ? matrix[std::int64_t{row} * product.words + word] : 0;
    };
    for (int row = own_rows; row < own_rows + rows_per_warp; ++row) {
      a[row][lane] = word_of(product.a, first_row + row, product.m);
      b[row][lane] = word_of(product.b, first_column + row, product.n);
    }
    __syncthreads();
    for (int word = 0; word < side; ++word) {
      for (int i = 0; i < rows_per_warp; ++i) mismatches[i] += __popc(a[own_rows + i][word] ^ b[lane][word]);
    }
    __syncthreads();
  }
  const float limit = product.threshold_at(first_column + lane);
  for (int i = 0; i < rows_per_warp; ++i)
    product.emit(first_row + own_rows + i, first_column + lane, mismatches[i], limit);
}

}  // namespace

void multiply_on_cuda_cores(const Product& product, Launcher& launcher) {
  const std::int64_t tiles = std::int64_t{ceil_div(product.m, side)} * ceil_div(product.n, side);
  launcher.launch(xor_popcount_kernel, tiles, warps * warp_lanes, product);
}

}  // namespace assay::kernels::binary
