#pragma once

// The block mover. A route cuts the work into runs of consecutive elements, and each run into slots of 16 bytes that
// are aligned on the target. `route.find(slot)` says which run a slot is in, and where.

#include <algorithm>

#include "kernels/common/divisor.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/pack.cuh"

namespace assay::kernels {

template <class T>
struct Slot {
  const T* source;  ///< Of the run. Null stands for zeros
  T* target;
  std::int64_t length;
  std::int64_t in_run;
};

/// `pitch` divides every distance from `target` to the start of a run.
template <class T>
std::int64_t slots_in_run(const T* target, std::int64_t length, std::int64_t pitch) {
  const int max_skew = pitch % pack_width<T> == 0 ? skew_of(target) : pack_width<T> - 1;
  return length == 0 ? 0 : ceil_div(length + max_skew, pack_width<T>);
}

namespace mover {

inline constexpr int threads = 256;
inline constexpr int slots_each = 2;

template <class T, class Route>
__global__ __launch_bounds__(threads) void kernel(const __grid_constant__ Route route, std::int64_t slots) {
  grid_dependency_sync();
  Slot<T> found[slots_each];
  std::int64_t first[slots_each];
  Pack<T> packs[slots_each];
#pragma unroll
  for (int i = 0; i < slots_each; ++i) {
    const std::int64_t slot = (std::int64_t{blockIdx.x} * slots_each + i) * threads + threadIdx.x;
    found[i] = route.find(slot < slots ? slot : 0);
    if (slot >= slots) found[i].length = 0;
  }
#pragma unroll
  for (int i = 0; i < slots_each; ++i) {
    first[i] = found[i].in_run * pack_width<T> - skew_of(found[i].target);
    if (found[i].source != nullptr) packs[i] = Pack<T>::load_within(found[i].source, first[i], found[i].length);
  }
#pragma unroll
  for (int i = 0; i < slots_each; ++i) packs[i].store_within(found[i].target, first[i], found[i].length);
}

}  // namespace mover

template <class T, class Route>
void move_slots(Launcher& launcher, const Route& route, std::int64_t slots) {
  launcher.launch(mover::kernel<T, Route>, ceil_div(slots, mover::threads * mover::slots_each), mover::threads, route,
                  slots);
}

/// Rows of one length, picked by index on either side.
template <class T, class SourceIndex = int>
struct IndexedRoute {
  const T* source;
  T* target;
  const SourceIndex* source_index;  ///< Null stands for 0, 1, 2..., as for target_index
  const int* target_index;
  std::int64_t source_rows, target_rows, length;
  bool zeros_for_missing;  ///< Whether a source out of range is a row of zeros, rather than skipped
  std::int64_t runs;
  std::int64_t max_slice_slots = INT64_MAX;  ///< All runs move one slice before any moves the next
  std::int64_t run_slots = slots_in_run(target, length, length);
  Divisor slice_slots = std::min(run_slots, max_slice_slots);
  Divisor run_count = runs;

  __device__ Slot<T> find(std::int64_t slot) const {
    const auto [sliced_run, in_slice] = slice_slots.divide(slot);
    const auto [slice, run] = run_count.divide(sliced_run);
    const std::int64_t in_run = slice * slice_slots.value() + in_slice;
    const std::int64_t from = source_index != nullptr ? source_index[run] : run;
    const std::int64_t to = target_index != nullptr ? target_index[run] : run;
    const bool has_source = from >= 0 && from < source_rows;
    const bool moves = to >= 0 && to < target_rows && (has_source || zeros_for_missing);
    return {has_source ? source + from * length : nullptr, target + to * length, moves ? length : 0, in_run};
  }

  std::int64_t slots() const { return runs * ceil_div(run_slots, slice_slots.value()) * slice_slots.value(); }
  void move(Launcher& launcher) const { move_slots<T>(launcher, *this, slots()); }
};

}  // namespace assay::kernels
