#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/common/math.cuh"

namespace assay::kernels {

/// The elements in one 16-byte access.
template <class T>
inline constexpr int pack_width = 16 / sizeof(T);

template <class To, class From>
__host__ __device__ To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint16_t>;

/// Two 16-bit floats in a word.
template <class T>
using PairOf = std::conditional_t<std::is_same_v<T, __half>, __half2, __nv_bfloat162>;

/// The type that arithmetic on a stored value is done in.
template <class T>
__device__ auto widen(T value) {
  if constexpr (std::is_integral_v<T>) {
    return value;
  } else {
    return static_cast<float>(value);
  }
}

/// How L2 keeps what a load brings in. Cards before Ampere ignore it.
class CachePolicy {
 public:
  __device__ explicit CachePolicy([[maybe_unused]] bool evicts_first) {
#if __CUDA_ARCH__ >= 800
    if (evicts_first) {
      asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(bits_));
    } else {
      asm("createpolicy.fractional.L2::evict_normal.b64 %0;" : "=l"(bits_));
    }
#endif
  }

  /// From global memory.
  __device__ uint4 load(const uint4* address) const {
#if __CUDA_ARCH__ >= 800
    uint4 words;
    asm volatile("ld.global.L2::cache_hint.v4.u32 {%0, %1, %2, %3}, [%4], %5;"
                 : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
                 : "l"(address), "l"(bits_));
    return words;
#else
    return *address;
#endif
  }

 private:
  std::uint64_t bits_ = 0;
};

/// Consecutive elements of 2 or 4 bytes, at any address. They stay whole words until they are used: unpacking would
/// wait for the load, and keep the next one from being issued.
template <class T, int n = pack_width<T>>
class Pack {
 public:
  __device__ static Pack load(const T* address) {
    Pack pack;
    if (is_aligned(address)) return load_aligned(address);
#pragma unroll
    for (int i = 0; i < n; ++i) pack.set(i, address[i]);
    return pack;
  }

  __device__ static Pack load_aligned(const T* address) {
    Pack pack;
    const Access bits = *reinterpret_cast<const Access*>(address);
    memcpy(pack.words_, &bits, sizeof bits);
    return pack;
  }

  __device__ static Pack load_aligned(const T* address, CachePolicy policy) {
    return same_bits<Pack>(policy.load(reinterpret_cast<const uint4*>(address)));
  }

  /// The largest element that isn't NaN, as `fmaxf` has it.
  __device__ float largest(float so_far) const {
    if constexpr (sizeof(T) == 2) {
      using Pair = PairOf<T>;
      Pair both = same_bits<Pair>(words_[0]);
#pragma unroll
      for (int i = 1; i < n / 2; ++i) both = __hmax2(both, same_bits<Pair>(words_[i]));
      return fmaxf(so_far, __hmax(both.x, both.y));
    } else {
#pragma unroll
      for (int i = 0; i < n; ++i) so_far = fmaxf(so_far, get(i));
      return so_far;
    }
  }

  /// For data that the caches should drop first. It is 4% slower, and so only pays to protect other data.
  __device__ static Pack stream_aligned(const T* address) {
    Pack pack;
    const Access bits = __ldcs(reinterpret_cast<const Access*>(address));
    memcpy(pack.words_, &bits, sizeof bits);
    return pack;
  }

  /// The elements from `first` on that lie in [0, count), and `otherwise` for the rest.
  template <class Index>
  __device__ static Pack load_within(const T* start, Index first, Index count, T otherwise = T()) {
    if (first >= 0 && first + n <= count) return load(start + first);
    Pack pack = filled(otherwise);
    if (first >= count) return pack;
#pragma unroll
    for (int i = 0; i < n; ++i) {
      if (first + i >= 0 && first + i < count) pack.set(i, start[first + i]);
    }
    return pack;
  }

  __device__ static Pack filled(T value) {
    Pack pack;
#pragma unroll
    for (int i = 0; i < n; ++i) pack.set(i, value);
    return pack;
  }

  /// To global memory. The compiler would split a plain assignment into words.
  __device__ void store_aligned(T* address) const {
    Access bits;
    memcpy(&bits, words_, sizeof bits);
    __stwb(reinterpret_cast<Access*>(address), bits);
  }

  template <class Index>
  __device__ void store_within(T* start, Index first, Index count) const {
    if (first >= 0 && first + n <= count && is_aligned(start + first)) return store_aligned(start + first);
    if (first >= count) return;
#pragma unroll
    for (int i = 0; i < n; ++i) {
      if (first + i >= 0 && first + i < count) start[first + i] = get(i);
    }
  }

  __device__ T get(int i) const {
    return same_bits<T>(static_cast<BitsOf<T>>(words_[i / per_word] >> 16 * (i % per_word)));
  }
  __device__ auto operator[](int i) const { return widen(get(i)); }

  __device__ void set(int i, T value) {
    const std::uint32_t bits = same_bits<BitsOf<T>>(value);
    std::uint32_t& word = words_[i / per_word];
    word = per_word == 1 ? bits : __byte_perm(word, bits, i % 2 == 0 ? 0x3254 : 0x5410);
  }

  __device__ void set(int i, const Pack<T, 1>& one) { set(i, one.get(0)); }

  /// Keeps the compiler from holding on to elements that it has unpacked before.
  __device__ void forget_unpacked() {
#pragma unroll
    for (std::uint32_t& word : words_) asm volatile("" : "+r"(word));
  }

  /// Rounds two 16-bit floats at a time.
  template <class Value>
  __device__ static Pack of(const Value (&values)[n]) {
    Pack pack;
#pragma unroll
    for (int i = 0; i < n; ++i) {
      if constexpr (std::is_same_v<T, __half> && n > 1) {
        pack.words_[i / 2] = same_bits<std::uint32_t>(__floats2half2_rn(values[i & ~1], values[i | 1]));
      } else if constexpr (std::is_same_v<T, __nv_bfloat16> && n > 1) {
        pack.words_[i / 2] = same_bits<std::uint32_t>(__floats2bfloat162_rn(values[i & ~1], values[i | 1]));
      } else {
        pack.set(i, static_cast<T>(values[i]));
      }
    }
    return pack;
  }

 private:
  static constexpr int bytes = n * sizeof(T);
  static constexpr int per_word = 4 / sizeof(T);
  using Access = std::conditional_t<bytes == 16, uint4, std::conditional_t<bytes == 8, uint2, BitsOf<T>>>;
  static_assert(sizeof(Access) == bytes);

  __device__ static bool is_aligned(const T* address) {
    return n == 1 || reinterpret_cast<std::uintptr_t>(address) % bytes == 0;
  }

  std::uint32_t words_[(bytes + 3) / 4] = {};
};

/// Packs on 16-byte boundaries, `step` elements apart, with `otherwise` for what lies outside [0, count). The whole
/// ones are all asked for before any part of one is waited for.
template <class T, int packs>
__device__ void load_packs_within(Pack<T> (&loaded)[packs], const T* start, int first, int step, int count,
                                  T otherwise) {
  constexpr int n = pack_width<T>;
#pragma unroll
  for (int i = 0; i < packs; ++i) {
    const int place = first + i * step;
    loaded[i] = Pack<T>::filled(otherwise);
    if (place >= 0 && place <= count - n) loaded[i] = Pack<T>::load_aligned(start + place);
  }
#pragma unroll
  for (int i = 0; i < packs; ++i) {
    const int place = first + i * step;
    if (place < count && (place < 0 || place > count - n))
      loaded[i] = Pack<T>::load_within(start, place, count, otherwise);
  }
}

/// How many elements lie between the 16-byte boundary before `address` and it.
template <class T>
__host__ __device__ int skew_of(const T* address) {
  return static_cast<int>(reinterpret_cast<std::uintptr_t>(address) % 16 / sizeof(T));
}

/// Calls `body` with an unsigned integer of the size of `type`.
template <class Body>
auto with_bits_type(FloatType type, Body body) {
  return type == FloatType::f32 ? body(std::uint32_t{}) : body(std::uint16_t{});
}

// For the odd access that isn't worth a kernel for each type.

__device__ inline float load_as_float(FloatType type, const void* data, std::int64_t index) {
  if (type == FloatType::f32) return static_cast<const float*>(data)[index];
  if (type == FloatType::f16) return static_cast<const __half*>(data)[index];
  return static_cast<const __nv_bfloat16*>(data)[index];
}

__device__ inline void store_from_float(FloatType type, void* data, std::int64_t index, float value) {
  if (type == FloatType::f32) {
    static_cast<float*>(data)[index] = value;
  } else if (type == FloatType::f16) {
    static_cast<__half*>(data)[index] = value;
  } else {
    static_cast<__nv_bfloat16*>(data)[index] = value;
  }
}

}  // namespace assay::kernels
