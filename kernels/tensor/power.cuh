#pragma once

#include <algorithm>
#include <cmath>

#include "kernels/common/math.cuh"

namespace assay::kernels {

/// C's `pow` for one finite exponent other than 0, in half of `powf`'s instructions or fewer.
class Power {
 public:
  explicit Power(float p)
      : p_(p),
        whole_(std::trunc(p) == p),
        sign_(std::fabs(std::fmod(p, 2.0F)) == 1 ? sign_bit : 0),
        max_ordinary_(std::exp2(125 / std::max(std::fabs(p), 1.0F))),
        least_ordinary_(1 / max_ordinary_),
        of_zero_(p > 0 ? 0 : infinity) {}

  /// The error of the logarithm grows with p, and up to here leaves the result within 4 ulp.
  static bool suits(float p) { return p != 0 && std::fabs(p) <= 32; }

  __device__ float operator()(float x) const {
    const float size = fabsf(x);
    const bool subnormal = size < 0x1p-126F;
    const Logarithm log = log2_of_result(subnormal ? size * 0x1p24F : size, subnormal ? -24.0F : 0.0F);
    const float in_range = fminf(fmaxf(log.whole, -126.0F), 127.0F);
    float result = fast_exp2(log.rest + (log.whole - in_range)) * __int_as_float(as_exponent(in_range + 127));
    if (!(size > 0 && size < infinity)) result = p_ > 0 ? size : fast_reciprocal(size);
    return with_sign(x, result);
  }

  /// Whether x is zero, or it and its power are both normal numbers with room to spare.
  __device__ bool is_ordinary(float x) const {
    const float size = size_if_defined(x);
    return (size >= least_ordinary_ && size <= max_ordinary_) || x == 0;
  }

  /// For an ordinary x, the same bits as the call operator's.
  __device__ float of_ordinary(float x) const {
    const Logarithm log = log2_of_result(size_if_defined(x), 0);
    return signed_like(x,
                       x == 0 ? of_zero_ : __uint_as_float(__float_as_uint(fast_exp2(log.rest)) + log.exponent_field));
  }

  /// To about 1e-5, which a 16-bit result can't show.
  __device__ float roughly(float x) const { return with_sign(x, exp2f(p_ * __log2f(fabsf(x)))); }

 private:
  static constexpr unsigned sign_bit = 0x80000000U;
  static constexpr float rounder = 0x1.8p23F;  // A sum with it is a whole number, which its lowest bits hold

  struct Logarithm {
    float whole;
    float rest;               ///< Has lost no digits to `whole`
    unsigned exponent_field;  ///< `whole`, where a float has its exponent
  };

  __device__ static unsigned as_exponent(float whole) { return __float_as_uint(whole + rounder) << 23; }

  /// p log2(size 2^shift), for a normal size.
  __device__ Logarithm log2_of_result(float size, float shift) const {
    const int bits = __float_as_int(size);
    const int exponent_bits = (bits - 0x3F3504F3) & 0xFF800000;  // Leaves a mantissa from sqrt(1/2) to sqrt(2)
    const float mantissa = __int_as_float(bits - exponent_bits);
    const float exponent = fmaf(static_cast<float>(exponent_bits), 0x1p-23F, shift);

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

    const float rounded = fmaf(p_, exponent + high, rounder);
    const float whole = rounded - rounder;
    return {whole, fmaf(p_, low, fmaf(p_, high, fmaf(p_, exponent, -whole))), __float_as_uint(rounded) << 23};
  }

  /// A negative x stays so where it has no power.
  __device__ float size_if_defined(float x) const {
    return __uint_as_float(__float_as_uint(x) & (whole_ ? ~sign_bit : ~0U));
  }

  __device__ float with_sign(float x, float result) const {
    return !whole_ && x < 0 && x > -infinity ? not_a_number : signed_like(x, result);
  }

  __device__ float signed_like(float x, float result) const {
    return __uint_as_float(__float_as_uint(result) | (__float_as_uint(x) & sign_));
  }

  float p_;
  bool whole_;
  unsigned sign_;
  float max_ordinary_, least_ordinary_, of_zero_;
};

}  // namespace assay::kernels
