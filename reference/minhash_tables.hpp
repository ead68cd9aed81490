#pragma once

// The two generators of MinHash tables, written from their definitions in docs/minhash.md.

#include <array>
#include <bit>
#include <random>
#include <vector>

#include "reference/minhash.hpp"

namespace assay::reference {

inline float philox_table_log(float x) {
  // x = rest 2^exponent, with rest from the root of 1/2 to that of 2. Unlike frexp, this can be vectorised.
  const auto bits = std::bit_cast<std::int32_t>(x);
  const std::int32_t exponent = (bits - 0x3F3504F3) >> 23;
  const auto rest = std::bit_cast<float>(bits - exponent * (1 << 23));
  const float s = (rest - 1) / (rest + 1);
  const float z = s * s;
  return static_cast<float>(exponent) * 0.693147181F +
         s * (2 + z * (2.0F / 3 + z * (2.0F / 5 + z * (2.0F / 7 + z * (2.0F / 9)))));
}

inline MinHashDraw<float> philox_draw(std::uint64_t seed, std::uint32_t sample, std::uint32_t column) {
  std::array<std::uint32_t, 4> x{column, sample, 0, 0};
#pragma GCC unroll 10
  for (std::uint32_t round = 0; round < 10; ++round) {
    const std::uint64_t even = std::uint64_t{0xD2511F53} * x[0];
    const std::uint64_t odd = std::uint64_t{0xCD9E8D57} * x[2];
    x = {static_cast<std::uint32_t>((odd >> 32) ^ x[1] ^ (seed + std::uint64_t{0x9E3779B9} * round)),
         static_cast<std::uint32_t>(odd),
         static_cast<std::uint32_t>((even >> 32) ^ x[3] ^ ((seed >> 32) + std::uint64_t{0xBB67AE85} * round)),
         static_cast<std::uint32_t>(even)};
  }
  const auto u = [&](int i) { return (static_cast<float>(static_cast<std::int32_t>(x[i] >> 9)) + 0.5F) * 0x1p-23F; };
  return {-philox_table_log(u(0) * u(1)), philox_table_log(-philox_table_log(u(2) * u(3))),
          static_cast<float>(static_cast<std::int32_t>(x[0] % 256 * 65536 + x[1] % 256 * 256 + x[2] % 256)) * 0x1p-24F};
}

/// Three arrays of `size` values from NumPy's legacy `RandomState(seed)`: gamma(2), log(gamma(2)) and uniform().
template <class Scalar>
void datasketch_tables(std::uint32_t seed, Eigen::Index size, Scalar* r, Scalar* ln_c, Scalar* beta) {
  std::mt19937 words(seed);
  const auto uniform = [&] {
    const auto coarse = std::floor(static_cast<double>(words()) / 32);
    return std::ldexp(coarse, -27) + std::ldexp(std::floor(static_cast<double>(words()) / 64), -53);
  };
  std::vector<double> normals;
  const auto gamma = [&] {
    constexpr double shape = 2 - 1.0 / 3;
    for (;;) {
      while (normals.empty()) {
        Eigen::Array2d point;
        for (double& coordinate : point) coordinate = 2 * uniform() - 1;
        const double norm = point.square().sum();
        point *= std::sqrt(-2 * std::log(norm) / norm);
        if (norm > 0 && norm < 1) normals.assign(point.begin(), point.end());
      }
      const double normal = normals.back();
      normals.pop_back();
      const double base = 1 + 1 / std::sqrt(9 * shape) * normal;
      const double cube = base * base * base;
      if (cube > 0 && std::log(uniform()) < normal * normal / 2 + shape * (1 - cube + std::log(cube)))
        return shape * cube;
    }
  };
  for (Eigen::Index i = 0; i < size; ++i) r[i] = gamma();
  for (Eigen::Index i = 0; i < size; ++i) ln_c[i] = std::log(gamma());
  for (Eigen::Index i = 0; i < size; ++i) beta[i] = uniform();
}

}  // namespace assay::reference
