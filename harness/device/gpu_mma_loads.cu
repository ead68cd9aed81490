// The ceilings of tensor cores that a warp drives by itself: mma, issued back to back on registers.

#include "harness/device/gpu_kernels.hpp"

namespace assay::gpu {
namespace {

using Unit = Work::Unit;

constexpr int warps = 8;
constexpr int blocks_per_multiprocessor = 2;
constexpr int chains = 8;
constexpr int rounds = 512;

#define ASSAY_MMA(form, a, b)                                                          \
  asm volatile("mma.sync.aligned." form " {%0,%1,%2,%3}, " a ", " b ", {%0,%1,%2,%3};" \
               : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])            \
               : "r"(bits))
#define ASSAY_WIDE_MMA(form) ASSAY_MMA(form, "{%4,%4,%4,%4}", "{%4,%4}")

template <Unit unit>
__device__ void multiply_add([[maybe_unused]] int (&sums)[4], [[maybe_unused]] unsigned bits) {
#if __CUDA_ARCH__ >= 800
  if constexpr (unit == Unit::tf32) ASSAY_WIDE_MMA("m16n8k8.row.col.f32.tf32.tf32.f32");
  if constexpr (unit == Unit::f16) ASSAY_WIDE_MMA("m16n8k16.row.col.f32.f16.f16.f32");
  if constexpr (unit == Unit::bf16) ASSAY_WIDE_MMA("m16n8k16.row.col.f32.bf16.bf16.f32");
  if constexpr (unit == Unit::int8) ASSAY_WIDE_MMA("m16n8k32.row.col.s32.s8.s8.s32");
#if __CUDA_ARCH__ < 900
  if constexpr (unit == Unit::binary) ASSAY_WIDE_MMA("m16n8k256.row.col.s32.b1.b1.s32.xor.popc");
#endif
#else
  if constexpr (unit == Unit::binary) {
    asm volatile("mma.sync.aligned.m8n8k128.row.col.s32.b1.b1.s32.xor.popc {%0,%1}, {%2}, {%2}, {%0,%1};"
                 : "+r"(sums[0]), "+r"(sums[1])
                 : "r"(bits));
  }
  if constexpr (unit == Unit::f16) ASSAY_MMA("m16n8k8.row.col.f32.f16.f16.f32", "{%4,%4}", "{%4}");
  if constexpr (unit == Unit::int8) {
    asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0,%1}, {%2}, {%2}, {%0,%1};"
                 : "+r"(sums[0]), "+r"(sums[1])
                 : "r"(bits));
  }
#endif
}

template <Unit unit>
__global__ void mma_load_kernel(int* sink) {
  const auto bits = static_cast<unsigned>(scramble(threadIdx.x)) & 0xBFBFBFBF;  // Finite in every type
  int sums[chains][4] = {};
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (auto& chain : sums) multiply_add<unit>(chain, bits);
  }
  int all = 0;
  for (const auto& chain : sums) all ^= chain[0];
  if (all == -1) *sink = all;
}

/// The multiply-adds of one instruction depend on the architecture that the kernel was compiled for.
template <Unit unit>
double launch(Queue queue, int* sink, int on_turing, int from_ampere) {
  cudaFuncAttributes compiled{};
  cudaFuncGetAttributes(&compiled, mma_load_kernel<unit>);
  const int blocks = blocks_per_multiprocessor * queue.multiprocessors;
  mma_load_kernel<unit><<<blocks, 32 * warps, 0, queue.stream>>>(sink);
  return 2.0 * (compiled.ptxVersion >= 80 ? from_ampere : on_turing) * blocks * warps * chains * rounds;
}

}  // namespace

double mma_load(Queue queue, Work::Unit unit, int* sink) {
  if (unit == Unit::tf32) return launch<Unit::tf32>(queue, sink, 0, 16 * 8 * 8);
  if (unit == Unit::f16) return launch<Unit::f16>(queue, sink, 16 * 8 * 8, 16 * 8 * 16);
  if (unit == Unit::bf16) return launch<Unit::bf16>(queue, sink, 0, 16 * 8 * 16);
  if (unit == Unit::binary) return launch<Unit::binary>(queue, sink, 8 * 8 * 128, 16 * 8 * 256);
  return unit == Unit::int8 ? launch<Unit::int8>(queue, sink, 8 * 8 * 16, 16 * 8 * 32) : 0;
}

}  // namespace assay::gpu
