#include <cuda_runtime.h>
#include <curand_philox4x32_x.h>

#include "assay/kernels/layers.hpp"
#include "kernels/tensor/unary.cuh"

namespace assay::kernels {
namespace {

struct SeededNoise {
  std::uint64_t seed;
  const std::int64_t* step;

  template <int n>
  struct Values {
    unsigned bits[n];
    __device__ float operator[](int i) const { return static_cast<float>(bits[i] >> 8) * 0x1p-24F; }
  };

  __device__ static uint4 draw(std::uint64_t key, std::uint64_t low, std::uint64_t high) {
    const uint2 lower = same_bits<uint2>(low);
    const uint2 upper = same_bits<uint2>(high);
    return curand_Philox4x32_10({lower.x, lower.y, upper.x, upper.y}, same_bits<uint2>(key));
  }

  __device__ __noinline__ static unsigned draw_one(std::uint64_t key, std::int64_t i, std::uint64_t high) {
    const uint4 bits = draw(key, i / 4, high);
    return i % 4 < 2 ? (i % 2 == 0 ? bits.x : bits.y) : (i % 2 == 0 ? bits.z : bits.w);
  }

  template <int n>
  __device__ Values<n> load(std::int64_t i) const {
    const std::uint64_t high = step != nullptr ? *step : 0;
    Values<n> values;
    if constexpr (n > 1) {
      if (i % 4 == 0) {
#pragma unroll
        for (int j = 0; j < n; j += 4) {
          const uint4 bits = draw(seed, (i + j) >> 2, high);
          memcpy(values.bits + j, &bits, sizeof bits);
        }
        return values;
      }
    }
#pragma unroll
    for (int j = 0; j < n; ++j) values.bits[j] = draw_one(seed, i + j, high);
    return values;
  }
};

struct Drop {
  float threshold, scale;
  __device__ float operator()(float x, float noise) const { return noise < threshold ? 0 : x * scale; }
};

}  // namespace

Status dropout(const DropoutArgs& args, Workspace, Stream stream) {
  ASSAY_REFUSE(objection_to(args));
  ASSAY_REQUIRE(args.threshold >= 0 && (args.rescale ? args.threshold < 1 : args.threshold <= 1),
                "threshold must be from 0 to 1, and below 1 with rescale");
  const Drop drop{args.threshold, args.rescale ? static_cast<float>(1 / (1.0 - args.threshold)) : 1};
  return launch_typed(__func__, args.type, stream, [&](Launcher& launcher, auto zero) {
    using T = decltype(zero);
    if (args.noise != nullptr)
      return transform<T>(launcher, args.y, args.count, drop, Plain<T>(args.x), Plain<T>(args.noise));
    transform<T>(launcher, args.y, args.count, drop, Plain<T>(args.x), SeededNoise{args.seed, args.step});
  });
}

}  // namespace assay::kernels
