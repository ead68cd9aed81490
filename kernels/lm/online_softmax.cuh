#pragma once

// The online softmax: a running maximum and a sum relative to it, which threads can combine in any order.

#include "kernels/common/math.cuh"

namespace assay::kernels {

__device__ inline float exp_of_difference(float x, float max) { return fast_exp2((x - max) * log2_e); }

struct alignas(16) SoftmaxState {
  float max = -infinity;
  float sum = 0;           ///< Of exp(x - max)
  float weighted = 0;      ///< The same with a weight on each term
  float target_logit = 0;  ///< The target's logit, or 0 from those that don't hold it

  /// What to subtract. In a row of nothing but -inf every term is then 0.
  __device__ float shift() const { return max == -infinity ? 0 : max; }
  __device__ float reciprocal_sum() const { return sum == 0 ? 0 : 1 / sum; }

  __device__ SoftmaxState rescaled(float new_max) const {
    const float factor = max == new_max ? 1 : exp_of_difference(max, new_max);
    return {new_max, sum * factor, weighted * factor, target_logit};
  }

  __device__ SoftmaxState with(const SoftmaxState& other) const {
    const SoftmaxState a = rescaled(fmaxf(max, other.max));
    const SoftmaxState b = other.rescaled(a.max);
    return {a.max, a.sum + b.sum, a.weighted + b.weighted, a.target_logit + b.target_logit};
  }

  /// Fields that the caller doesn't use cost nothing.
  template <class Op>
  __device__ SoftmaxState over_lanes(int lanes) const {
    const SoftmaxState mine =
        rescaled(lanes == warp_lanes ? from_ordered(max_lanes(ordered(max))) : max_lanes(max, lanes));
    return {mine.max, sum_lanes(mine.sum, lanes), Op::has_weights ? sum_lanes(mine.weighted, lanes) : 0,
            Op::has_targets ? sum_lanes(mine.target_logit, lanes) : 0};
  }

  /// Of a list that every warp reads for itself.
  template <class Op>
  __device__ static SoftmaxState of_list(const SoftmaxState* list, int count) {
    const int lane = threadIdx.x % warp_lanes;
    SoftmaxState mine = lane < count ? list[lane] : SoftmaxState{};
    for (int i = lane + warp_lanes; i < count; i += warp_lanes) mine = mine.with(list[i]);
    return mine.over_lanes<Op>(warp_lanes);
  }

  /// The whole block calls it.
  __device__ void post_by_warp(SoftmaxState* list) const {
    if (threadIdx.x % warp_lanes == 0) list[threadIdx.x / warp_lanes] = *this;
    __syncthreads();
  }
};

}  // namespace assay::kernels
