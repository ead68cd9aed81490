#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <climits>
#include <cstdint>
#include <cuda/std/limits>
#include <type_traits>

#include "assay/kernels/types.hpp"

namespace assay::kernels {

inline constexpr int warp_lanes = 32;
inline constexpr unsigned whole_warp = 0xffffffffU;
inline constexpr float log2_e = 1.44269504088896341F;
inline constexpr float infinity = cuda::std::numeric_limits<float>::infinity();
inline constexpr float not_a_number = cuda::std::numeric_limits<float>::quiet_NaN();

template <class Integer, class Other>
__host__ __device__ constexpr Integer ceil_div(Integer value, Other divisor) {
  return (value + static_cast<Integer>(divisor) - 1) / static_cast<Integer>(divisor);
}

/// The least power of two that is at least `value`, but no more than `most`.
__host__ __device__ constexpr int power_of_two_for(std::int64_t value, int most) {
  int power = 1;
  while (power < value && power < most) power *= 2;
  return power;
}

/// One instruction, good to 2 ulp. Results below the smallest normal number become 0.
__device__ inline float fast_exp2(float x) {
  float result;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}

__device__ inline float fast_log2(float x) {
  float result;
  asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}

__device__ inline float fast_reciprocal(float x) {
  float result;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}

__device__ inline float fast_rsqrt(float x) {
  float result;
  asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}

/// Good to 2^-11 of the result, which suits only 16-bit types.
__device__ inline float fast_tanh(float x) {
  float result;
  asm("tanh.approx.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}

/// Unlike `fminf`, lets a NaN through.
__device__ inline float at_most(float x, float limit) {
#if __CUDA_ARCH__ >= 800
  float result;
  asm("min.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(x), "f"(limit));
  return result;
#else
  return x > limit ? limit : x;
#endif
}

/// The same for `fmaxf`.
__device__ inline float at_least(float x, float limit) {
#if __CUDA_ARCH__ >= 800
  float result;
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(x), "f"(limit));
  return result;
#else
  return x < limit || limit != limit ? limit : x;
#endif
}

/// An integer that sorts as the float does.
__device__ inline int ordered(float value) {
  const int bits = __float_as_int(value);
  return bits ^ (bits >> 31 & INT_MAX);
}

__device__ inline float from_ordered(int number) { return __int_as_float(ordered(__int_as_float(number))); }

/// Combines each aligned group of `lanes` (a power of two), leaving the result in all of them. The whole warp calls it.
template <class T, class Combine>
__device__ T reduce_lanes(T value, int lanes, Combine combine) {
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(whole_warp, value, distance));
  }
  return value;
}

template <class T>
inline constexpr bool is_word = std::is_same_v<T, int> || std::is_same_v<T, unsigned>;

template <class T>
__device__ T sum_lanes(T value, int lanes = warp_lanes) {
#if __CUDA_ARCH__ >= 800
  if constexpr (is_word<T>) {
    if (lanes == warp_lanes) return __reduce_add_sync(whole_warp, value);
  }
#endif
  return reduce_lanes(value, lanes, [](T a, T b) { return a + b; });
}

template <class T>
__device__ T max_lanes(T value, int lanes = warp_lanes) {
#if __CUDA_ARCH__ >= 800
  if constexpr (is_word<T>) {
    if (lanes == warp_lanes) return __reduce_max_sync(whole_warp, value);
  }
#endif
  return reduce_lanes(value, lanes, [](T a, T b) { return max(a, b); });
}

__device__ inline unsigned or_lanes(unsigned bits) {
#if __CUDA_ARCH__ >= 800
  return __reduce_or_sync(whole_warp, bits);
#else
  return reduce_lanes(bits, warp_lanes, [](unsigned a, unsigned b) { return a | b; });
#endif
}

/// All threads of a block of whole warps call it, and get the same bits. It has barriers.
template <class T>
__device__ T sum_block(T value) {
  __shared__ T of_warps[warp_lanes];
  const unsigned lane = threadIdx.x % warp_lanes;
  value = sum_lanes(value);
  if (lane == 0) of_warps[threadIdx.x / warp_lanes] = value;
  __syncthreads();
  value = lane < blockDim.x / warp_lanes ? of_warps[lane] : T{};
  __syncthreads();  // The next call writes the same memory
  return sum_lanes(value);
}

/// The sum over this lane and those before it.
__device__ inline int scan_lanes(int value) {
#pragma unroll
  for (int distance = 1; distance < warp_lanes; distance *= 2) {
    const int earlier = __shfl_up_sync(whole_warp, value, distance);
    if (threadIdx.x % warp_lanes >= distance) value += earlier;
  }
  return value;
}

/// The sum over the block's threads before this one. It has a barrier. `warp_totals` is shared memory for each warp.
__device__ inline int sum_before_in_block(int value, int* warp_totals) {
  const int lane = threadIdx.x % warp_lanes;
  const int warp = threadIdx.x / warp_lanes;
  const int end = scan_lanes(value);
  if (lane == warp_lanes - 1) warp_totals[warp] = end;
  __syncthreads();
  return end - value + sum_lanes(lane < warp ? warp_totals[lane] : 0);
}

/// Calls `body` with a value of the C++ type that `type` names.
template <class Body>
auto with_float_type(FloatType type, Body body) {
  if (type == FloatType::f16) return body(__half{});
  if (type == FloatType::bf16) return body(__nv_bfloat16{});
  return body(float{});
}

}  // namespace assay::kernels
