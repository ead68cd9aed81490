#pragma once

// The philox tables. Users keep hashes for years, so no bit of this may change: every operation is a single IEEE one.

#include <curand_philox4x32_x.h>

#include "kernels/minhash/sampling.cuh"

namespace assay::kernels::minhash {

/// For a positive, normal x.
__device__ inline float fixed_log(float x) {
  const int exponent = (__float_as_int(x) - 0x3F3504F3) >> 23;
  const float rest = __int_as_float(__float_as_int(x) - exponent * (1 << 23));
  const float s = __fdiv_rn(__fsub_rn(rest, 1), __fadd_rn(rest, 1));
  const float z = __fmul_rn(s, s);
  float series = 2.0F / 9;
  for (const float coefficient : {2.0F / 7, 2.0F / 5, 2.0F / 3, 2.0F})
    series = __fadd_rn(__fmul_rn(series, z), coefficient);
  return __fadd_rn(__fmul_rn(static_cast<float>(exponent), 0.693147181F), __fmul_rn(s, series));
}

struct PhiloxTables {
  std::uint64_t seed;

  __device__ uint4 random_bits(int sample, int column) const {
    return curand_Philox4x32_10(make_uint4(column, sample, 0, 0), make_uint2(seed, seed >> 32));
  }

  /// A little less than exp(-r) and a little more than exp(-c), in fewer steps than those take.
  __device__ float2 bounds_on_uniforms(int sample, int column) const {
    const uint4 bits = random_bits(sample, column);
    const auto product = [](unsigned a, unsigned b, unsigned rounding) {
      const float second = __uint_as_float(0x3F800000 + (b >> 9)) - (1 - 0x1p-24F);
      return fmaf(__uint_as_float(0x3F800000 + rounding + (a >> 9)), second, -second);
    };
    return {product(bits.x, bits.y, 0), product(bits.z, bits.w, 1)};
  }

  /// exp(-r), exp(-c) and beta.
  __device__ float3 uniforms(int sample, int column) const {
    const uint4 bits = random_bits(sample, column);
    const auto unit = [](unsigned word) { return __fsub_rn(__uint_as_float(0x3F800000 | word >> 9), 1 - 0x1p-24F); };
    const unsigned low_bytes = (bits.x & 255) << 16 | (bits.y & 255) << 8 | (bits.z & 255);
    return {__fmul_rn(unit(bits.x), unit(bits.y)), __fmul_rn(unit(bits.z), unit(bits.w)), low_bytes * 0x1p-24F};
  }

  __device__ Draw draw(int sample, int column) const {
    const float3 u = uniforms(sample, column);
    return {-fixed_log(u.x), fixed_log(-fixed_log(u.y)), u.z};
  }
};

}  // namespace assay::kernels::minhash
