#pragma once

#include "kernels/common/math.cuh"

namespace assay::kernels::rna {

/// A probability as `scale * 2^exponent`. The exponent follows the best path and is rounded freely; what rounding loses
/// goes into the scale. So a sum of logs in the thousands keeps f32's relative accuracy, without any double or `log`.
struct alignas(8) Weight {
  float exponent;
  float scale;

  /// Stands for -inf, which would turn differences of exponents into NaN.
  static constexpr float least_exponent = -1e38F;

  /// Caps what a step moves into the scale, so that 16 steps can't overflow it. The cap bites only once an exponent's
  /// ulp is larger (near 1e8, as under a mask of -1e9), where accuracy falls back to that of a plain f32 sum.
  static constexpr float max_rounding = 6;

  __device__ static Weight zero() { return {least_exponent, 0}; }

  /// The exponent after an arc. Rounding down means that the best arc never shrinks the scale.
  __device__ float exponent_after(float log_prob) const { return __fmaf_rd(log_prob, log2_e, exponent); }

  /// The scale after an arc, relative to `new_exponent`.
  __device__ float scale_after(float log_prob, float new_exponent) const {
    return scale * fast_exp2(at_most(fmaf(log_prob, log2_e, __fsub_ru(exponent, new_exponent)), max_rounding));
  }

  /// The same value with a scale near 1.
  __device__ Weight normalised() const {
    const float raised = __fadd_rd(exponent, __log2f(fmaxf(scale, 1)));
    return {raised, at_most(scale * fast_exp2(exponent - raised), exp2f(max_rounding))};
  }
};

/// Dividing by the f32 constant that scaled the scores also cancels that constant's rounding.
__device__ inline float cost_of(double exponent, float scale) {
  return static_cast<float>((0.0 - exponent - log2f(scale)) / log2_e);
}

/// How a cell's weight divides between its two arcs, in one float: the smaller share, which is the one that needs the
/// precision, negative if it belongs to the arc that stays.
struct Split {
  float smaller;

  __device__ static Split of(float stay, float move) {
    // A reachable cell's scale is at least 1; the floor keeps 0 / 0 out of the others.
    return {(stay < move ? -stay : move) * fast_reciprocal(fmaxf(stay + move, 0.5F))};
  }

  __device__ float stay() const { return signbit(smaller) ? -smaller : 1 - smaller; }
  __device__ float move() const { return signbit(smaller) ? 1 + smaller : smaller; }
};

}  // namespace assay::kernels::rna
