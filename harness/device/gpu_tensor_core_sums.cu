// Measures how this card's tensor cores add, with products whose sums show it.

#include <cuda_fp16.h>
#include <mma.h>

#include "harness/device/gpu_kernels.hpp"

namespace assay::gpu {
namespace {

constexpr int side = 16;
constexpr int max_extra_bits = 4;

/// Each row adds a few products to 1, whose last place is 2^-23. Rows 0 to 3 add two halves of that place, which
/// survive only if they are in one group. Row 3 + b adds 2^-b of that place and the rest of it, which survive only with
/// b extra bits.
__global__ void sums_kernel(TensorCoreSums* found) {
  namespace wmma = nvcuda::wmma;
  __shared__ alignas(32) __half left[side][side];
  __shared__ alignas(32) float sums[side][side];
  constexpr float place = 0x1p-9F;  // The other factor is 2^-14
  if (threadIdx.x < side) {
    const int row = static_cast<int>(threadIdx.x);
    for (__half& each : left[row]) each = __float2half(0);
    const float part = place / static_cast<float>(row < 4 ? 2 : 1 << (row - 3));
    left[row][0] = __float2half(place - part);
    left[row][row < 4 ? (2 << row) - 1 : 1] = __float2half(part);
  }
  __syncwarp();
  wmma::fragment<wmma::matrix_a, side, side, side, __half, wmma::row_major> a;
  wmma::fragment<wmma::matrix_b, side, side, side, __half, wmma::col_major> b;
  wmma::fragment<wmma::accumulator, side, side, side, float> c;
  wmma::load_matrix_sync(a, left[0], side);
  wmma::fill_fragment(b, __float2half(0x1p-14F));
  wmma::fill_fragment(c, 1.0F);
  wmma::mma_sync(c, a, b, c);
  wmma::store_matrix_sync(sums[0], c, side, wmma::mem_row_major);
  __syncwarp();
  if (threadIdx.x != 0) return;
  int extra_bits = 0;
  while (extra_bits < max_extra_bits && sums[4 + extra_bits][0] > 1) ++extra_bits;
  int group = 1;
  for (int row = 0; row < 4 && sums[row][0] > 1; ++row) group = 2 << row;
  *found = {extra_bits == 0 ? 4 : group, extra_bits};  // Without extra bits the group can't be seen; Volta's is 4
}

}  // namespace

void measure_tensor_core_sums(Queue queue, TensorCoreSums* found) { sums_kernel<<<1, 32, 0, queue.stream>>>(found); }

}  // namespace assay::gpu
