#pragma once

#include "kernels/common/arena.hpp"
#include "kernels/common/launch.cuh"

namespace assay::kernels {

/// CUB's stable, ascending radix sort of fewer than 2^31 keys with a value each, in equal segments or as one.
class PairSort {
 public:
  struct Pairs {
    unsigned* keys;
    int* values;
  };

  /// Looks at the keys' bits from `first_bit` up to `end_bit`. The memory is for the current device.
  PairSort(Arena& arena, int count, int first_bit, int end_bit, int segments = 1);

  /// For keys from 0 to `max_key`, which is below 2^31. A few thousand are sorted by counting, in one launch.
  static PairSort up_to(Arena& arena, int count, std::int64_t max_key);

  /// For the caller to fill.
  Pairs input() const { return sides_[0]; }

  /// The same memory, for the first `count` pairs as one segment, whose keys have only their lowest `bits`.
  PairSort narrowed(int count, int bits) const {
    PairSort fewer = *this;
    fewer.length_ = count;
    fewer.end_bit_ = bits;
    return fewer;
  }

  /// Returns where the result will be. `segments` may be fewer than were planned.
  Pairs queue(Launcher& launcher, int segments = 1) const;

 private:
  cudaError_t run(void* scratch, std::size_t& bytes, int segments, Pairs& sorted, cudaStream_t stream) const;

  int length_, first_bit_, end_bit_;
  bool segmented_;
  bool counts_ = false;
  Pairs sides_[2];
  void* scratch_;
  std::size_t scratch_bytes_ = 0;
};

/// The first of `count` places whose `key(place)` is at least `wanted`, if keys ascend.
template <class Key, class Value>
__device__ int lower_bound(int count, Value wanted, Key key) {
  int low = 0;
  for (int high = count; low < high;) {
    const int middle = low + (high - low) / 2;
    if (key(middle) < wanted) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

}  // namespace assay::kernels
