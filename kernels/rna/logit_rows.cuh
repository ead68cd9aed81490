#pragma once

// What the two passes over the logits share.

#include "kernels/common/pack_split.cuh"
#include "kernels/rna/lattice.cuh"
#include "kernels/rna/tuning.hpp"

namespace assay::kernels::rna {

inline constexpr int team_block_threads = 256;
inline constexpr int loads_in_flight = tuning.loads_in_flight;

/// The lanes that share one cell's row of logits.
struct Team {
  int lanes;
  int rank;
  std::int64_t index;
  Place place;

  __device__ Team(const Lattice& lattice, int log2_lanes)
      : lanes(1 << log2_lanes),
        rank(threadIdx.x & (lanes - 1)),
        index((std::int64_t{blockIdx.x} * team_block_threads + threadIdx.x) >> log2_lanes) {
    if (index < lattice.cells()) place = lattice.place(lattice.cell(index));
  }
};

__device__ inline float exp_below(float x, float high) { return fast_exp2((x - high) * log2_e); }

template <class T>
__device__ void load_packs(const T* row, const PackSplit<T>& split, int first, int lanes,
                           Pack<T> (&packs)[loads_in_flight]) {
#pragma unroll
  for (int k = 0; k < loads_in_flight; ++k) {
    const int i = first + k * lanes;
    packs[k] = i < split.packs ? Pack<T>::load_aligned(row + split.pack_offset(i)) : Pack<T>::filled(T(-infinity));
  }
}

}  // namespace assay::kernels::rna
