#pragma once

// The floating-point formats of 8 bits and fewer, as the Open Compute Project defines them. CUDA has them too, but
// builds without CUDA need the same bytes.

#include "harness/core/philox.hpp"

namespace assay {

/// A format with a sign. The codes above `max_code` are NaN, or first infinity if it has one.
struct MiniFloat {
  int mantissa_bits;
  int least_exponent;  ///< Of a normal number
  unsigned sign_bit;
  unsigned max_code;
  bool has_infinity;

  [[nodiscard]] ASSAY_HOST_DEVICE double decode(unsigned code) const {
    const unsigned size = code & (sign_bit - 1);
    const int exponent = static_cast<int>(size >> mantissa_bits);
    const unsigned fraction = size & ((1U << mantissa_bits) - 1);
    double value = exponent == 0 ? ldexp(fraction, least_exponent - mantissa_bits)
                                 : ldexp(fraction | 1U << mantissa_bits, least_exponent + exponent - 1 - mantissa_bits);
    if (size > max_code) value = has_infinity && size == max_code + 1 ? INFINITY : NAN;
    return (code & sign_bit) != 0 ? -value : value;
  }

  /// Rounds to nearest, ties to even, and saturates, as CUDA's conversions do.
  [[nodiscard]] ASSAY_HOST_DEVICE unsigned encode(double value) const {
    const unsigned sign = copysign(1.0, value) < 0 ? sign_bit : 0;
    const double size = fabs(value);
    if (size != size) return sign | (sign_bit - 1);
    if (size == INFINITY && has_infinity) return sign | (max_code + 1);
    if (size >= decode(max_code)) return sign | max_code;
    const int exponent = size < ldexp(1.0, least_exponent) ? least_exponent : ilogb(size);
    const auto steps = static_cast<unsigned>(rint(ldexp(size, mantissa_bits - exponent)));
    return sign | ((static_cast<unsigned>(exponent - least_exponent) << mantissa_bits) + steps);
  }
};

inline constexpr MiniFloat e4m3_format{3, -6, 0x80, 0x7E, false};
inline constexpr MiniFloat e5m2_format{2, -14, 0x80, 0x7B, true};
inline constexpr MiniFloat e2m1_format{1, 0, 0x8, 0x7, false};

/// e8m0: the powers of two from 2^-127 to 2^127, and NaN.
struct ScaleFormat {
  [[nodiscard]] ASSAY_HOST_DEVICE static double decode(unsigned code) {
    return code == 0xFF ? NAN : ldexp(1.0, static_cast<int>(code) - 127);
  }

  [[nodiscard]] ASSAY_HOST_DEVICE static unsigned encode(double value) {
    const double size = fabs(value);
    return size != size ? 0xFF : ilogb(fmin(fmax(size, 0x1p-127), 0x1p127) / 0.75) + 127;
  }
};

inline constexpr ScaleFormat e8m0_format{};

}  // namespace assay
