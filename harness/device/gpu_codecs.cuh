#pragma once

// How device code turns each type's bits into a double and back.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "assay/tensor.hpp"
#include "harness/core/minifloat.hpp"

namespace assay::gpu {

/// CUDA's conversions drop a NaN's sign, which the host's keep.
template <class T, class Bits, Bits quiet_nan>
struct FloatCodec {
  using Stored = Bits;
  static constexpr int per_unit = 1;

  __device__ double decode(Bits bits) const {
    T value;
    memcpy(static_cast<void*>(&value), &bits, sizeof bits);
    if constexpr (sizeof(T) == sizeof(double)) {
      return value;
    } else {
      return static_cast<float>(value);
    }
  }

  __device__ Bits encode(double value) const {
    if (value != value) return quiet_nan | Bits{signbit(value)} << (8 * sizeof(Bits) - 1);
    const T rounded = sizeof(T) == sizeof(double) ? T(value) : T(static_cast<float>(value));
    Bits bits;
    memcpy(&bits, &rounded, sizeof bits);
    return bits;
  }
};

template <class Format, int per_byte = 1>
struct MiniFloatCodec : Format {
  using Stored = std::uint8_t;
  static constexpr int per_unit = per_byte;
};

template <class Integer>
struct IntegerCodec {
  using Stored = Integer;
  static constexpr int per_unit = 1;

  __device__ double decode(Integer value) const { return static_cast<double>(value); }
  __device__ Integer encode(double value) const { return static_cast<Integer>(value); }
};

#pragma nv_exec_check_disable
template <class Body>
__host__ __device__ void with_codec(DType type, Body body) {
  constexpr MiniFloatCodec<MiniFloat> e4m3{e4m3_format};
  constexpr MiniFloatCodec<MiniFloat> e5m2{e5m2_format};
  constexpr MiniFloatCodec<MiniFloat, 2> e2m1{e2m1_format};
  switch (type) {
    case DType::f32:
      return body(FloatCodec<float, std::uint32_t, 0x7FC00000>());
    case DType::f64:
      return body(FloatCodec<double, std::uint64_t, 0x7FF8000000000000>());
    case DType::f16:
      return body(FloatCodec<__half, std::uint16_t, 0x7E00>());
    case DType::bf16:
      return body(FloatCodec<__nv_bfloat16, std::uint16_t, 0x7FC0>());
    case DType::e4m3:
      return body(e4m3);
    case DType::e5m2:
      return body(e5m2);
    case DType::e8m0:
      return body(MiniFloatCodec<ScaleFormat>());
    case DType::e2m1:
      return body(e2m1);
    case DType::i32:
      return body(IntegerCodec<std::int32_t>());
    case DType::u32:
      return body(IntegerCodec<std::uint32_t>());
    case DType::i64:
      return body(IntegerCodec<std::int64_t>());
    case DType::i16:
      return body(IntegerCodec<std::int16_t>());
    case DType::u16:
      return body(IntegerCodec<std::uint16_t>());
    case DType::i8:
      return body(IntegerCodec<std::int8_t>());
    case DType::u8:
    case DType::boolean:
      return body(IntegerCodec<std::uint8_t>());
  }
}

// Out of line, so that a task with several tensors doesn't hold every type's code for each. Not for packed types.

inline __device__ __noinline__ double load(const void* elements, DType type, std::int64_t index) {
  double value = 0;
  with_codec(type, [&](auto codec) {
    value = codec.decode(static_cast<const typename decltype(codec)::Stored*>(elements)[index]);
  });
  return value;
}

inline __device__ __noinline__ void store(void* elements, DType type, std::int64_t index, double value) {
  with_codec(
      type, [&](auto codec) { static_cast<typename decltype(codec)::Stored*>(elements)[index] = codec.encode(value); });
}

}  // namespace assay::gpu
