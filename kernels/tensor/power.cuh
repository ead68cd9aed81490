#pragma once

#include <cmath>

#include "kernels/common/math.cuh"

namespace assay::kernels {

/// C's `pow` for one finite exponent other than 0, in half of `powf`'s instructions.
class Power {
 public:
  explicit Power(float p)
      : p_(p), whole_(std::trunc(p) == p), sign_(std::fabs(std::fmod(p, 2.0F)) == 1 ? 0x80000000U : 0) {}

  /// The error of the logarithm grows with p, and up to here leaves the result within 4 ulp.
  static bool suits(float p) { return p != 0 && std::fabs(p) <= 32; }

  __device__ float operator()(float x) const {
    const float size = fabsf(x);
    const bool subnormal = size < 0x1p-126F;
    const int bits = __float_as_int(subnormal ? size * 0x1p24F : size);
    const int exponent_bits = (bits - 0x3F3504F3) & 0xFF800000;  // Leaves a mantissa from sqrt(1/2) to sqrt(2)
    const float mantissa = __int_as_float(bits - exponent_bits);
    const float exponent = fmaf(static_cast<float>(exponent_bits), 0x1p-23F, subnormal ? -24.0F : 0.0F);

    // log2(mantissa) = 2 atanh(s) / ln(2), by its Taylor series, in two floats.
    constexpr float slope = 2.88539004F;
    const float above_one = mantissa - 1;
    const float reciprocal = fast_reciprocal(mantissa + 1);
    const float s = above_one * reciprocal;
    const float s_rest = fmaf(-s, above_one, fmaf(-2, s, above_one)) * reciprocal;
    const float z = s * s;
    const float series =
        fmaf(z, fmaf(z, fmaf(z, fmaf(z, 0.32059890F, 0.41219858F), 0.57707802F), 0.96179669F), 3.85192598e-8F);
    const float high = __fmul_rn(slope, s);
    const float low = fmaf(s, series, fmaf(slope, s_rest, fmaf(slope, s, -high)));

    // p log2(size), as a whole number and a small rest that has lost no digits to it.
    const float whole = rintf(p_ * (exponent + high));
    const float rest = fmaf(p_, low, fmaf(p_, high, fmaf(p_, exponent, -whole)));
    const float in_range = fminf(fmaxf(whole, -126.0F), 127.0F);
    float result = fast_exp2(rest + (whole - in_range)) * exp2_of_whole(in_range);
    if (!(size > 0 && size < infinity)) result = p_ > 0 ? size : fast_reciprocal(size);
    return with_sign(x, result);
  }

  /// To about 1e-5, which a 16-bit result can't show.
  __device__ float roughly(float x) const { return with_sign(x, exp2f(p_ * __log2f(fabsf(x)))); }

 private:
  __device__ static float exp2_of_whole(float n) { return __int_as_float(__float_as_int(n + (0x1p23F + 127)) << 23); }

  __device__ float with_sign(float x, float result) const {
    if (!whole_ && x < 0 && x > -infinity) return not_a_number;
    return __uint_as_float(__float_as_uint(result) | (__float_as_uint(x) & sign_));
  }

  float p_;
  bool whole_;
  unsigned sign_;
};

}  // namespace assay::kernels
