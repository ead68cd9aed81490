#pragma once

// Bitonic networks over candidates in registers. Thread t holds places t items to t items + items - 1.

#include "kernels/tensor/ranking.cuh"

namespace assay::kernels {

__device__ inline Candidate pick(Candidate mine, Candidate other, bool larger) {
  return (other > mine) == larger ? other : mine;
}

/// Sorts a bitonic sequence across each group of `lanes`.
__device__ inline Candidate merge_lanes(Candidate mine, int lanes, bool descending) {
#pragma unroll
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    mine = pick(mine, __shfl_xor_sync(whole_warp, mine, distance), ((threadIdx.x & distance) == 0) == descending);
  }
  return mine;
}

/// Ascending across the warp.
template <class Value>
__device__ Value sort_lanes(Value mine) {
#pragma unroll
  for (int lanes = 2; lanes <= warp_lanes; lanes *= 2) {
    // Pairing mirror images first lets every run ascend.
#pragma unroll
    for (int distance = lanes / 2; distance > 0; distance /= 2) {
      const Value other = __shfl_xor_sync(whole_warp, mine, distance == lanes / 2 ? lanes - 1 : distance);
      mine = (other > mine) == ((threadIdx.x & distance) != 0) ? other : mine;
    }
  }
  return mine;
}

/// Sorts each bitonic run of `run` among one thread's items. Runs alternate in direction.
template <int run, int items>
__device__ void merge_items(Candidate (&mine)[items], bool descending) {
#pragma unroll
  for (int distance = run / 2; distance > 0; distance /= 2) {
#pragma unroll
    for (int i = 0; i < items; ++i) {
      if ((i & distance) != 0) continue;
      const Candidate first = mine[i];
      const Candidate second = mine[i | distance];
      const bool swaps = (second > first) == (descending == ((i & run) == 0));
      mine[i] = swaps ? second : first;
      mine[i | distance] = swaps ? first : second;
    }
  }
}

/// Descending across the block, which all calls it. `exchange` holds `threads * items`, and is free to be written.
template <int threads, int items>
__device__ void sort_block(Candidate (&mine)[items], Candidate* exchange) {
  static_assert(items <= 8);
  if constexpr (items > 2) merge_items<2>(mine, true);
  if constexpr (items > 4) merge_items<4>(mine, true);
#pragma unroll 1
  for (int span = 1; span <= threads; span *= 2) {
    const bool descending = (threadIdx.x & span) == 0;
#pragma unroll 1
    for (int distance = span / 2; distance > 0; distance /= 2) {
      const bool larger = ((threadIdx.x & distance) == 0) == descending;
      if (distance < warp_lanes) {
#pragma unroll
        for (Candidate& item : mine) item = pick(item, __shfl_xor_sync(whole_warp, item, distance), larger);
        continue;
      }
#pragma unroll
      for (int i = 0; i < items; ++i) exchange[i * threads + threadIdx.x] = mine[i];
      __syncthreads();
#pragma unroll
      for (int i = 0; i < items; ++i) mine[i] = pick(mine[i], exchange[i * threads + (threadIdx.x ^ distance)], larger);
      __syncthreads();
    }
    merge_items<items>(mine, descending);
  }
}

}  // namespace assay::kernels
