#pragma once

// Sorting networks over a thread's registers, and over a warp's lanes. They ascend unless they say otherwise.

#include "kernels/select/ranking.cuh"

namespace assay::kernels {

template <class Word>
__device__ void put_in_order(Word& first, Word& second) {
  const Word least = min(first, second);
  second = max(first, second);
  first = least;
}

/// Sorts each run of `run` items, by Batcher's odd-even merges.
template <int run, int merged = 1, int distance = 1, class Word, int items>
__device__ void sort_runs(Word (&words)[items]) {
  if constexpr (merged < run) {
#pragma unroll
    for (int i = 0; i < items; ++i) {
      const int low = i % run;
      const int high = low + distance;
      const bool leads = (low / distance % 2 == 0) == (distance == merged);
      if (leads && high < run && low / (2 * merged) == high / (2 * merged)) put_in_order(words[i], words[i + distance]);
    }
    if constexpr (distance > 1) {
      sort_runs<run, merged, distance / 2>(words);
    } else {
      sort_runs<run, 2 * merged, 2 * merged>(words);
    }
  }
}

/// The same for runs that are bitonic, which takes fewer steps.
template <int run, class Word, int items>
__device__ void sort_bitonic_runs(Word (&words)[items]) {
  if constexpr (run % 2 == 1) {
    sort_runs<run>(words);
  } else {
#pragma unroll
    for (int i = 0; i < items; ++i) {
      if (i % run < run / 2) put_in_order(words[i], words[i + run / 2]);
    }
    sort_bitonic_runs<run / 2>(words);
  }
}

/// Lane l ends with places `l items` to `l items + items - 1`.
template <int items>
__device__ void sort_warp(unsigned (&words)[items]) {
  const auto keep = [](unsigned mine, unsigned other, bool larger) {
    return larger ? max(mine, other) : min(mine, other);
  };
  sort_runs<items>(words);
#pragma unroll 1
  for (int lanes = 2; lanes <= warp_lanes; lanes *= 2) {
    // Pairing mirror images first lets every run ascend.
    const bool is_upper = (threadIdx.x & lanes / 2) != 0;
#pragma unroll
    for (int i = 0; i < items / 2; ++i) {
      const unsigned for_front = __shfl_xor_sync(whole_warp, words[items - 1 - i], lanes - 1);
      const unsigned for_back = __shfl_xor_sync(whole_warp, words[i], lanes - 1);
      words[i] = keep(words[i], for_front, is_upper);
      words[items - 1 - i] = keep(words[items - 1 - i], for_back, is_upper);
    }
#pragma unroll 1
    for (int distance = lanes / 4; distance > 0; distance /= 2) {
#pragma unroll
      for (unsigned& word : words)
        word = keep(word, __shfl_xor_sync(whole_warp, word, distance), (threadIdx.x & distance) != 0);
    }
    sort_bitonic_runs<items>(words);
  }
}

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

}  // namespace assay::kernels
