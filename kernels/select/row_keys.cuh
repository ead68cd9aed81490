#pragma once

#include "kernels/common/access.cuh"
#include "kernels/select/ranking.cuh"

namespace assay::kernels {

/// A warp's stretch of a contiguous row: `items` for each lane, in packs that lie on 16-byte boundaries. Stretches
/// therefore start at position `-skew_of(row)`, and positions outside the row get `no_key`.
template <class T, int items>
struct RowStretch {
  static constexpr int length = items * warp_lanes;
  static constexpr int width = pack_width<T>;

  Pack<T> packs[items / width];

  // From the stretch's start. Comparisons keep the two parts apart, or the compiler holds every sum in a register.
  __device__ static int lane_offset() { return static_cast<int>(threadIdx.x % warp_lanes) * width; }
  __device__ static int slot_offset(int slot) { return slot / width * (warp_lanes * width) + slot % width; }
  __device__ static int offset(int slot) { return lane_offset() + slot_offset(slot); }

  __device__ static bool inside(int start, int row_length) { return start >= 0 && start + length <= row_length; }

  template <class... Policy>
  __device__ void load(const T* row, int start, int row_length, Policy... policy) {
    if (inside(start, row_length)) {
#pragma unroll
      for (int i = 0; i < items / width; ++i)
        packs[i] = Pack<T>::load_aligned(row + start + lane_offset() + slot_offset(i * width), policy...);
    } else {
      load_packs_within(packs, row, start + lane_offset(), warp_lanes * width, row_length, T());
    }
  }

  __device__ static void prefetch(const T* row, int start, int row_length) {
    const int position = start + static_cast<int>(threadIdx.x % warp_lanes) * items;
    if (position >= 0 && position < row_length) kernels::prefetch(row + position);
  }

  __device__ void to_keys(int start, int row_length, int direction, int (&keys)[items]) const {
#pragma unroll
    for (int slot = 0; slot < items; ++slot) keys[slot] = key_of(packs[slot / width].get(slot % width), direction);
    if (inside(start, row_length)) return;
    const int mine = start + lane_offset();
#pragma unroll
    for (int slot = 0; slot < items; ++slot) {
      if (slot_offset(slot) >= row_length - mine || (slot < width && slot < -mine)) keys[slot] = no_key;
    }
  }
};

template <int items>
__device__ int largest(const int (&keys)[items]) {
  int top = keys[0];
#pragma unroll
  for (const int key : keys) top = max(top, key);
  return top;
}

/// A bit for each slot whose candidate would be `bar` or better.
template <class Stretch, int items>
__device__ unsigned slots_reaching(Candidate bar, const int (&keys)[items], int start) {
  constexpr unsigned beyond_any_piece = 1U << 30;
  const int last =
      static_cast<int>(min(static_cast<unsigned>(position_in(bar)), beyond_any_piece)) - start - Stretch::lane_offset();
  unsigned slots = 0;
#pragma unroll
  for (int slot = 0; slot < items; ++slot) {
    if (keys[slot] > key_in(bar) || (keys[slot] == key_in(bar) && Stretch::slot_offset(slot) <= last))
      slots |= 1U << slot;
  }
  return slots;
}

}  // namespace assay::kernels
