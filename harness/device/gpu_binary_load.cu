// The ceiling of 1-bit products: Hopper's wgmma, issued back to back on operands that never change.

#include "harness/device/gpu_kernels.hpp"
#include "kernels/common/hopper.cuh"

namespace assay::gpu {
namespace {

using namespace kernels::hopper;

constexpr int warpgroups = 2;
constexpr int rounds = 512;
constexpr int per_round = 4;

__global__ void binary_load_kernel(int* sink) {
  constexpr int row_bytes = 128;
  __shared__ alignas(1024) std::uint8_t rows[256 * row_bytes];
  for (int i = threadIdx.x; i < sizeof rows; i += blockDim.x) rows[i] = scramble(i);  // Zeros would draw less power
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  __syncthreads();
  const std::uint64_t tile = matrix_descriptor(rows);
  int sums[128] = {};
  for (int round = 0; round < rounds; ++round) {
    wgmma_fence();
#pragma unroll
    for (int i = 0; i < per_round; ++i) and_popcount_64x256(sums, tile + 2 * i, tile + 2 * i, true);
    wgmma_commit();
    wgmma_wait<1>();
  }
  wgmma_wait<0>();
  pin(sums);
  if (sums[0] < 0) *sink = sums[0];
}

}  // namespace

double binary_load(Queue queue, int* sink) {
  binary_load_kernel<<<queue.multiprocessors, warpgroups * warpgroup_threads, 0, queue.stream>>>(sink);
  return 2.0 * 64 * 256 * 256 * per_round * rounds * warpgroups * queue.multiprocessors;
}

}  // namespace assay::gpu
