// The ceilings of Hopper's tensor cores: wgmma, issued back to back on operands that never change.

#include "harness/device/gpu_kernels.hpp"
#include "kernels/common/hopper.cuh"

namespace assay::gpu {
namespace {

using namespace kernels::hopper;
using Unit = Work::Unit;

constexpr int warpgroups = 2;
constexpr int rounds = 512;
constexpr int per_round = 4;

#define ASSAY_WGMMA(form, options)                                                                                \
  asm volatile("wgmma.mma_async.sync.aligned.m64n256" form " {" ASSAY_128_OPERANDS "}, %128, %128, 1" options ";" \
               : ASSAY_128_REGISTERS("+r")                                                                        \
               : "l"(tile))

template <Unit unit>
__device__ void multiply_add(int (&sums)[128], std::uint64_t tile) {
  if constexpr (unit == Unit::binary) and_popcount_64x256(sums, tile, tile, true);
  if constexpr (unit == Unit::tf32) ASSAY_WGMMA("k8.f32.tf32.tf32", ", 1, 1");
  if constexpr (unit == Unit::f16) ASSAY_WGMMA("k16.f32.f16.f16", ", 1, 1, 0, 0");
  if constexpr (unit == Unit::bf16) ASSAY_WGMMA("k16.f32.bf16.bf16", ", 1, 1, 0, 0");
  if constexpr (unit == Unit::fp8) ASSAY_WGMMA("k32.f32.e4m3.e4m3", ", 1, 1");
  if constexpr (unit == Unit::int8) ASSAY_WGMMA("k32.s32.s8.s8", "");
}

template <Unit unit>
__global__ void wgmma_load_kernel(int* sink) {
  constexpr int row_bytes = 128;
  constexpr std::uint8_t finite = unit == Unit::binary ? 0xFF : 0xBF;  // Without the exponent's top bit
  __shared__ alignas(1024) std::uint8_t rows[256 * row_bytes];
  // Zeros would draw less power.
  for (int i = threadIdx.x; i < sizeof rows; i += blockDim.x) rows[i] = scramble(i) & finite;
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  __syncthreads();
  const std::uint64_t tile = matrix_descriptor(rows);
  int sums[128] = {};
  for (int round = 0; round < rounds; ++round) {
    wgmma_fence();
#pragma unroll
    for (int i = 0; i < per_round; ++i) multiply_add<unit>(sums, tile + 2 * i);
    wgmma_commit();
    wgmma_wait<1>();
  }
  wgmma_wait<0>();
  pin(sums);
  if (sums[0] == -1) *sink = sums[0];
}

/// An instruction multiplies 256 bits of each row.
template <Unit unit, int bits>
double launch(Queue queue, int* sink) {
  wgmma_load_kernel<unit><<<queue.multiprocessors, warpgroups * warpgroup_threads, 0, queue.stream>>>(sink);
  return 2.0 * 64 * 256 * (256 / bits) * per_round * rounds * warpgroups * queue.multiprocessors;
}

}  // namespace

double wgmma_load(Queue queue, Work::Unit unit, int* sink) {
  if (unit == Unit::binary) return launch<Unit::binary, 1>(queue, sink);
  if (unit == Unit::tf32) return launch<Unit::tf32, 32>(queue, sink);
  if (unit == Unit::f16) return launch<Unit::f16, 16>(queue, sink);
  if (unit == Unit::bf16) return launch<Unit::bf16, 16>(queue, sink);
  if (unit == Unit::fp8) return launch<Unit::fp8, 8>(queue, sink);
  return unit == Unit::int8 ? launch<Unit::int8, 8>(queue, sink) : 0;
}

}  // namespace assay::gpu
