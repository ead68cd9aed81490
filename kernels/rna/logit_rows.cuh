#pragma once

// What the passes over the logits share.

#include "kernels/common/pack_split.cuh"
#include "kernels/rna/stages.cuh"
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

/// sum(exp(x)) as `sum * exp(high)`. `high` starts finite so that -inf entries give 0, not NaN.
struct RunningSum {
  float high = cuda::std::numeric_limits<float>::lowest();
  float sum = 0;

  __device__ void raise(float candidate) {
    const float raised = fmaxf(high, candidate);
    sum *= exp_below(high, raised);
    high = raised;
  }

  __device__ void add(float x) {
    raise(x);
    sum += exp_below(x, high);
  }

  template <class T>
  __device__ void add(const Pack<T> (&packs)[loads_in_flight]) {
    constexpr int n = pack_width<T>;
    float highest = high;
#pragma unroll
    for (int i = 0; i < loads_in_flight * n; ++i) highest = fmaxf(highest, packs[i / n][i % n]);
    raise(highest);
    float part = 0;
#pragma unroll
    for (int i = 0; i < loads_in_flight * n; ++i) part += exp_below(packs[i / n][i % n], high);
    sum += part;
  }

  /// The whole warp calls it.
  __device__ void join_lanes(int lanes) {
    raise(max_lanes(high, lanes));
    sum = sum_lanes(sum, lanes);
  }

  /// What a cell's whole row gives, with the logits of its arcs.
  __device__ void store(const Lattice& lattice, const Place& place, Arcs<float> logits, Arcs<float>* arcs,
                        Normaliser& normaliser) const {
    const float log_sum = sum == 0 ? 0 : logf(sum);  // A row of -inf has no way out
    const float label = place.label != invalid_label ? logits.label - high - log_sum : not_a_number;
    store_arcs(lattice, place, arcs, {logits.blank - high - log_sum, label});
    normaliser = {high, 1 / sum};
  }
};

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
