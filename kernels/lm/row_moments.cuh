#pragma once

// What a softmax needs to know of a row, and how the threads that hold the row pool it.

#include "kernels/common/math.cuh"

namespace assay::kernels {

__device__ inline float exp_of_difference(float x, float top) { return fast_exp2((x - top) * log2_e); }

struct alignas(16) Moments {
  float top = -infinity;
  float sum = 0;       ///< Of exp(x - top)
  float weighted = 0;  ///< The same with a weight on each term
  float plain = 0;     ///< The target's logit, or 0 from those that don't hold it

  /// What to subtract. In a row of nothing but -inf every term is then 0.
  __device__ float shift() const { return top == -infinity ? 0 : top; }
  __device__ float reciprocal_sum() const { return sum == 0 ? 0 : 1 / sum; }

  __device__ Moments rescaled(float new_top) const {
    const float factor = top == new_top ? 1 : exp_of_difference(top, new_top);
    return {new_top, sum * factor, weighted * factor, plain};
  }

  __device__ Moments with(const Moments& other) const {
    const Moments a = rescaled(fmaxf(top, other.top));
    const Moments b = other.rescaled(a.top);
    return {a.top, a.sum + b.sum, a.weighted + b.weighted, a.plain + b.plain};
  }

  /// Fields that the caller doesn't use cost nothing.
  template <class Op>
  __device__ Moments over_lanes(int lanes) const {
    const Moments mine = rescaled(max_lanes(top, lanes));
    return {mine.top, sum_lanes(mine.sum, lanes), Op::has_weights ? sum_lanes(mine.weighted, lanes) : 0,
            Op::has_targets ? sum_lanes(mine.plain, lanes) : 0};
  }

  /// Of a list that every warp reads for itself.
  template <class Op>
  __device__ static Moments of_list(const Moments* list, int count) {
    const int lane = threadIdx.x % warp_lanes;
    Moments mine = lane < count ? list[lane] : Moments{};
    for (int i = lane + warp_lanes; i < count; i += warp_lanes) mine = mine.with(list[i]);
    return mine.over_lanes<Op>(warp_lanes);
  }

  /// The whole block calls it.
  __device__ void post_by_warp(Moments* list) const {
    if (threadIdx.x % warp_lanes == 0) list[threadIdx.x / warp_lanes] = *this;
    __syncthreads();
  }
};

}  // namespace assay::kernels
