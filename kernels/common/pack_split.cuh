#pragma once

#include "kernels/common/pack.cuh"

namespace assay::kernels {

/// Whether the same offsets into two arrays can both be accessed as packs.
__device__ inline bool aligned_alike(const void* first, const void* second) {
  return (reinterpret_cast<std::uintptr_t>(first) ^ reinterpret_cast<std::uintptr_t>(second)) % 16 == 0;
}

/// A run of elements at any address, as aligned packs with loose elements before and after them.
template <class T, class Index = int>
struct PackSplit {
  Index head;
  Index packs;
  Index loose;

  __device__ PackSplit(const T* start, Index count, bool in_packs = true) {
    const auto to_boundary = static_cast<Index>(-reinterpret_cast<std::uintptr_t>(start) % 16 / sizeof(T));
    head = in_packs && to_boundary < count ? to_boundary : count;
    packs = (count - head) / pack_width<T>;
    loose = count - packs * pack_width<T>;
  }

  __device__ Index pack_offset(Index i) const { return head + i * pack_width<T>; }
  __device__ Index loose_offset(Index i) const { return i < head ? i : i + packs * pack_width<T>; }
};

/// Zeroes `count` elements of global memory with a team of `threads`, of which the caller is number `rank`.
template <class T, class Index>
__device__ void fill_zero(T* start, Index count, int rank, int threads) {
  const PackSplit<T, Index> split(start, count);
#pragma unroll 2
  for (Index i = rank; i < split.packs; i += threads) Pack<T>().store_aligned(start + split.pack_offset(i));
#pragma unroll 1
  for (Index i = rank; i < split.loose; i += threads) start[split.loose_offset(i)] = T(0.0F);
}

}  // namespace assay::kernels
