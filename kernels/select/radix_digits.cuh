#pragma once

// What the radix sorts share.

#include "kernels/common/math.cuh"

namespace assay::kernels {

inline constexpr int digit_bits = 8;
inline constexpr int digits = 1 << digit_bits;

/// The lanes whose word has the same digit.
__device__ inline unsigned lanes_alike(unsigned word, int shift) {
  unsigned alike = whole_warp;
#pragma unroll
  for (int bit = 0; bit < digit_bits; ++bit) {
    unsigned votes;
    asm("{.reg .pred p; .reg .b32 masked; and.b32 masked, %1, %2; setp.ne.u32 p, masked, 0;"
        "vote.sync.ballot.b32 %0, p, 0xffffffff; @!p not.b32 %0, %0;}"
        : "=r"(votes)
        : "r"(word >> shift), "r"(1U << bit));
    alike &= votes;
  }
  return alike;
}

/// The whole warp calls it. Lanes with the same digit take the next places at that digit's `counter`, in their order.
__device__ inline int take_place(unsigned word, int shift, int* counter) {
  const int lane = threadIdx.x % warp_lanes;
  const unsigned alike = lanes_alike(word, shift);
  const int last = 31 - __clz(alike);
  const int rank = __popc(alike & (~0U >> (31 - lane)));  // From 1, so the last lane's is their number
  int start = 0;
  if (lane == last) start = atomicAdd(counter, rank);
  return __shfl_sync(whole_warp, start, last) + rank - 1;
}

}  // namespace assay::kernels
