#pragma once

#include <cstdint>

namespace assay::kernels {

/// As many elements as one 16-byte access moves.
template <class T>
struct alignas(16) Vector {
  static constexpr int width = 16 / sizeof(T);
  T element[width];

  __device__ static Vector load(const T* address) {
    const uint4 bits = *reinterpret_cast<const uint4*>(address);
    Vector vector;
    memcpy(&vector, &bits, sizeof bits);
    return vector;
  }

  __device__ static Vector filled(T value) {
    Vector vector;
#pragma unroll
    for (T& slot : vector.element) slot = value;
    return vector;
  }

  __device__ void store(T* address) const {
    uint4 bits;
    memcpy(&bits, this, sizeof bits);
    *reinterpret_cast<uint4*>(address) = bits;
  }
};

/// Whether the same offsets into two arrays can both be accessed as vectors.
__device__ inline bool aligned_alike(const void* first, const void* second) {
  return (reinterpret_cast<std::uintptr_t>(first) ^ reinterpret_cast<std::uintptr_t>(second)) % 16 == 0;
}

/// A run of elements at any address, as aligned vectors with loose elements before and after them.
template <class T, class Index = int>
struct VectorSplit {
  Index head;
  Index vectors;
  Index loose;

  __device__ VectorSplit(const T* start, Index count, bool vectorise = true) {
    const auto to_boundary = static_cast<Index>(-reinterpret_cast<std::uintptr_t>(start) % 16 / sizeof(T));
    head = vectorise && to_boundary < count ? to_boundary : count;
    vectors = (count - head) / Vector<T>::width;
    loose = count - vectors * Vector<T>::width;
  }

  __device__ Index vector_offset(Index i) const { return head + i * Vector<T>::width; }
  __device__ Index loose_offset(Index i) const { return i < head ? i : i + vectors * Vector<T>::width; }
};

/// Zeroes `count` elements with a team of `threads`, of which the caller is number `rank`.
template <class T, class Index>
__device__ void fill_zero(T* start, Index count, int rank, int threads) {
  const VectorSplit<T, Index> split(start, count);
  const auto zeros = Vector<T>::filled(T(0.0F));
#pragma unroll 2
  for (Index i = rank; i < split.vectors; i += threads) zeros.store(start + split.vector_offset(i));
#pragma unroll 1
  for (Index i = rank; i < split.loose; i += threads) start[split.loose_offset(i)] = T(0.0F);
}

}  // namespace assay::kernels
