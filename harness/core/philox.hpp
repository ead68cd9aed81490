#pragma once

// Random numbers as a pure function of key and counter, the same bits on the host and on every GPU. That takes basic
// IEEE operations only: no library log or cos, and no contraction into fused multiply-adds (the build turns it off).

#include <cmath>
#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define ASSAY_HOST_DEVICE __host__ __device__
#else
#define ASSAY_HOST_DEVICE
#endif

namespace assay {

struct RandomBits {
  std::uint32_t a, b, c, d;
};

/// Philox4x32-10 (Salmon et al., 2011). cuRAND has it too, but builds without CUDA need the same numbers.
ASSAY_HOST_DEVICE inline RandomBits philox(std::uint64_t key, RandomBits state) {
  auto key_low = static_cast<std::uint32_t>(key);
  auto key_high = static_cast<std::uint32_t>(key >> 32);
  for (int round = 0; round < 10; ++round) {
    const std::uint64_t first = std::uint64_t{0xD2511F53} * state.a;
    const std::uint64_t second = std::uint64_t{0xCD9E8D57} * state.c;
    state = {static_cast<std::uint32_t>(second >> 32) ^ state.b ^ key_low, static_cast<std::uint32_t>(second),
             static_cast<std::uint32_t>(first >> 32) ^ state.d ^ key_high, static_cast<std::uint32_t>(first)};
    key_low += 0x9E3779B9;
    key_high += 0xBB67AE85;
  }
  return state;
}

ASSAY_HOST_DEVICE inline RandomBits philox(std::uint64_t key, std::uint64_t counter) {
  return philox(key, RandomBits{static_cast<std::uint32_t>(counter), static_cast<std::uint32_t>(counter >> 32), 0, 0});
}

/// SplitMix64's finaliser: a cheap scramble, for hashes and for deriving keys.
ASSAY_HOST_DEVICE inline std::uint64_t scramble(std::uint64_t x) {
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
  return x ^ (x >> 31);
}

ASSAY_HOST_DEVICE inline std::uint64_t combine_keys(std::uint64_t key, std::uint64_t more) {
  return scramble(key + (more + 1) * 0x9E3779B97F4A7C15);
}

/// In [0, 1).
ASSAY_HOST_DEVICE inline float unit_uniform(std::uint32_t bits) { return static_cast<float>(bits >> 8) * 0x1p-24F; }

/// In [least, least + span), where a span of 0 stands for 2^64.
ASSAY_HOST_DEVICE inline std::int64_t uniform_integer(RandomBits bits, std::int64_t least, std::uint64_t span) {
  const std::uint64_t wide = std::uint64_t{bits.a} << 32 | bits.b;
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(least) + (span == 0 ? wide : wide % span));
}

/// ln(x) for a positive, normal x, to about 1e-7, by the series of atanh.
ASSAY_HOST_DEVICE inline float portable_log(float x) {
  std::uint32_t bits = 0;
  memcpy(&bits, &x, sizeof bits);
  const std::int32_t exponent = static_cast<std::int32_t>(bits - 0x3F3504F3) >> 23;  // Centres the rest on 1
  bits -= static_cast<std::uint32_t>(exponent) << 23;
  memcpy(&x, &bits, sizeof bits);
  const float s = (x - 1) / (x + 1);
  const float z = s * s;
  const float series = 2 + z * (2.0F / 3 + z * (2.0F / 5 + z * (2.0F / 7 + z * (2.0F / 9))));
  return static_cast<float>(exponent) * 0.693147181F + s * series;
}

/// Box-Muller, with the angle in [-pi/2, pi/2) so that a Taylor series gives its sine.
ASSAY_HOST_DEVICE inline float standard_normal(RandomBits bits) {
  const float radius = sqrtf(-2 * portable_log((static_cast<float>(bits.a) + 0.5F) * 0x1p-32F));
  const float x = (static_cast<float>(static_cast<std::int32_t>(bits.b)) + 0.5F) * (3.14159265F * 0x1p-32F);
  const float z = x * x;
  const float series =
      1 + z * (-1.0F / 6 + z * (1.0F / 120 + z * (-1.0F / 5040 + z * (1.0F / 362880 + z * (-1.0F / 39916800)))));
  return radius * (x * series);
}

}  // namespace assay
