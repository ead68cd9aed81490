#pragma once

// Memory accesses for unrolled inner loops, where the compiler would spend a branch or a 64-bit multiplication on each.

#include <cstdint>
#include <type_traits>

namespace assay::kernels {

/// Into L2. It costs no register, and nothing waits for it.
__device__ inline void prefetch(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

/// 16 aligned bytes of global memory. From Ampere on they pass through no register, and must be awaited.
__device__ inline void copy_to_shared(uint4* target, const void* source) {
#if __CUDA_ARCH__ >= 800
  const auto address = static_cast<unsigned>(__cvta_generic_to_shared(target));
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(source) : "memory");
#else
  *target = *static_cast<const uint4*>(source);
#endif
}

/// Those of this thread.
__device__ inline void await_copies_to_shared() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

template <class T>
__device__ T* stepped(T* start, int steps, int stride_bytes) {
  T* address;
  asm("mad.wide.s32 %0, %1, %2, %3;" : "=l"(address) : "r"(stride_bytes), "r"(steps), "l"(start));
  return address;
}

/// For global memory, and values of 2 or 4 bytes.
template <class T>
__device__ T load_if(unsigned condition, const T* address, T otherwise) {
  std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint16_t> bits;
  static_assert(sizeof bits == sizeof(T));
  memcpy(&bits, &otherwise, sizeof bits);
  if constexpr (sizeof(T) == 4) {
    asm volatile("{.reg .pred p; setp.ne.u32 p, %1, 0; @p ld.global.b32 %0, [%2];}"
                 : "+r"(bits)
                 : "r"(condition), "l"(address));
  } else {
    asm volatile("{.reg .pred p; setp.ne.u32 p, %1, 0; @p ld.global.b16 %0, [%2];}"
                 : "+h"(bits)
                 : "r"(condition), "l"(address));
  }
  memcpy(static_cast<void*>(&otherwise), &bits, sizeof bits);
  return otherwise;
}

/// For global memory, and values of 1, 4 or 8 bytes.
template <class T>
__device__ void store_if(unsigned condition, T* address, T value) {
  std::uint32_t words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof value);
  if constexpr (sizeof(T) == 1) {
    asm volatile("{.reg .pred p; setp.ne.u32 p, %0, 0; @p st.global.b8 [%1], %2;}" ::"r"(condition), "l"(address),
                 "r"(words[0]));
  } else if constexpr (sizeof(T) == 4) {
    asm volatile("{.reg .pred p; setp.ne.u32 p, %0, 0; @p st.global.b32 [%1], %2;}" ::"r"(condition), "l"(address),
                 "r"(words[0]));
  } else {
    static_assert(sizeof(T) == 8);
    asm volatile("{.reg .pred p; setp.ne.u32 p, %0, 0; @p st.global.v2.b32 [%1], {%2, %3};}" ::"r"(condition),
                 "l"(address), "r"(words[0]), "r"(words[1]));
  }
}

/// For results that this call won't read again, which L2 then drops first.
__device__ inline void stream_out_if(unsigned condition, float4* address, float4 value) {
  asm volatile("{.reg .pred p; setp.ne.u32 p, %0, 0; @p st.global.cs.v4.f32 [%1], {%2, %3, %4, %5};}" ::"r"(condition),
               "l"(address), "f"(value.x), "f"(value.y), "f"(value.z), "f"(value.w));
}

}  // namespace assay::kernels
