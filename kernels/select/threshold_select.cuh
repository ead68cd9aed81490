#pragma once

// Selection for any k, by the whole card. Histograms find the k-th key a digit at a time. The elements before it, and
// the first of those that equal it, are then copied out in the order of their positions, so that a stable sort can
// follow.

#include "kernels/select/ranking.cuh"

namespace assay::kernels::threshold {

inline constexpr int threads = 256;
inline constexpr int items = 8;
inline constexpr int tile_length = threads * items;
inline constexpr int digit_bits = 11;
inline constexpr int bins = 1 << digit_bits;

struct Selection {
  std::int64_t lines;
  int k;
  const void* x;
  LineLayout in;
  const int* payload;  ///< Optional
  LineLayout payload_layout;
  void* values;  ///< [lines,k], as are the positions
  int* positions;
};

/// The digits of the k-th key that are known, and how many of the elements that have them are wanted.
struct Bar {
  std::uint64_t prefix;
  int wanted;
};

/// `Keys` has an `Element`, a `Key` of which `bits` are used, and gives an element's key. The smaller comes first.
template <class Keys>
struct Work {
  using Element = typename Keys::Element;
  using Key = typename Keys::Key;
  static constexpr int passes = ceil_div(Keys::bits, digit_bits);

  Selection selection;
  Keys keys;
  int pieces, piece_length;
  int* histograms;  ///< [lines,passes,bins]
  Bar* bars;        ///< [lines,passes], after each
  int2* counts;     ///< [lines,pieces]: of the keys before the bar, and at it

  __device__ static int shift_after(int pass) { return max(Keys::bits - (pass + 1) * digit_bits, 0); }

  __device__ std::int64_t line() const { return blockIdx.x / pieces; }
  __device__ int piece() const { return blockIdx.x % pieces; }
  __device__ Line<const Element> input() const {
    return selection.in.line(static_cast<const Element*>(selection.x), line());
  }
  __device__ std::int64_t begin() const { return std::int64_t{piece()} * piece_length; }
  __device__ std::int64_t end() const { return min(begin() + piece_length, std::int64_t{selection.in.length}); }

  template <class Body>
  __device__ void for_keys(Body body) const {
    const Line<const Element> elements = input();
    for (std::int64_t first = begin() + threadIdx.x; first < end(); first += tile_length) {
      Element loaded[items];
#pragma unroll
      for (int i = 0; i < items; ++i) loaded[i] = __ldg(&elements[min(first + i * threads, end() - 1)]);
#pragma unroll
      for (int i = 0; i < items; ++i) {
        if (first + i * threads < end()) body(keys(loaded[i]));
      }
    }
  }

  /// Every block of the next launch works it out for itself.
  __device__ Bar bar_after(int pass) const {
    constexpr int each = bins / threads;
    __shared__ int warp_totals[warp_lanes];
    __shared__ Bar found;
    const std::int64_t place = line() * passes + pass;
    const Bar earlier = pass > 0 ? bars[place - 1] : Bar{0, selection.k};
    int own[each];
    int total = 0;
#pragma unroll
    for (int i = 0; i < each; ++i) total += own[i] = histograms[place * bins + threadIdx.x * each + i];
    int left = earlier.wanted - sum_before_in_block(total, warp_totals);
#pragma unroll
    for (int i = 0; i < each; left -= own[i++]) {
      if (left > 0 && left <= own[i])
        found = {earlier.prefix << (shift_after(pass - 1) - shift_after(pass)) | (threadIdx.x * each + i), left};
    }
    __syncthreads();
    if (piece() == 0 && threadIdx.x == 0) bars[place] = found;
    return found;
  }
};

template <class Keys>
__global__ void clear_kernel(Work<Keys> work) {
  grid_dependency_sync();
  launch_dependent_grids();
  for (int i = threadIdx.x; i < bins; i += threads) work.histograms[std::int64_t{blockIdx.x} * bins + i] = 0;
}

template <class Keys>
__global__ __launch_bounds__(threads) void histogram_kernel(const __grid_constant__ Work<Keys> work, int pass) {
  using Key = typename Keys::Key;
  __shared__ int histogram[bins];
  for (int i = threadIdx.x; i < bins; i += threads) histogram[i] = 0;
  __syncthreads();
  grid_dependency_sync();
  launch_dependent_grids();
  const int shift = work.shift_after(pass);
  const int width = work.shift_after(pass - 1) - shift;
  const Key first_bin = pass > 0 ? static_cast<Key>(work.bar_after(pass - 1).prefix << width) : 0;
  work.for_keys([&](Key key) {
    if (const Key bin = (key >> shift) - first_bin; bin < Key{1} << width) atomicAdd(&histogram[bin], 1);
  });
  __syncthreads();
  int* total = work.histograms + (work.line() * work.passes + pass) * bins;
  for (int i = threadIdx.x; i < bins; i += threads) {
    if (histogram[i] > 0) atomicAdd(total + i, histogram[i]);
  }
}

template <class Keys>
__global__ __launch_bounds__(threads) void count_kernel(const __grid_constant__ Work<Keys> work) {
  using Key = typename Keys::Key;
  grid_dependency_sync();
  launch_dependent_grids();
  const auto bar = static_cast<Key>(work.bar_after(work.passes - 1).prefix);
  int2 mine{};
  work.for_keys([&](Key key) { mine = {mine.x + (key < bar), mine.y + (key == bar)}; });
  mine = {sum_block(mine.x), sum_block(mine.y)};
  if (threadIdx.x == 0) work.counts[blockIdx.x] = mine;
}

template <class Keys>
__global__ __launch_bounds__(threads) void copy_kernel(const __grid_constant__ Work<Keys> work) {
  using Element = typename Keys::Element;
  constexpr int ties_shift = 16;
  constexpr int low_half = (1 << ties_shift) - 1;
  __shared__ int warp_totals[2][warp_lanes];
  grid_dependency_sync();
  const Selection& selection = work.selection;
  const Bar bar = work.bars[(work.line() + 1) * work.passes - 1];
  const auto last_key = static_cast<typename Keys::Key>(bar.prefix);
  int2 before{};
  for (int i = threadIdx.x; i < work.piece(); i += threads) {
    const int2 of_piece = work.counts[blockIdx.x - work.piece() + i];
    before = {before.x + of_piece.x, before.y + of_piece.y};
  }
  before = {sum_block(before.x), sum_block(before.y)};

  const Line<const Element> elements = work.input();
  const Line<const int> payload = selection.payload_layout.line(selection.payload, work.line());
  int side = 0;
  for (std::int64_t tile = work.begin(); tile < work.end(); tile += tile_length, side ^= 1) {
    const std::int64_t first = tile + threadIdx.x * items;
    Element loaded[items];
    int kinds[items];  // Counts of both kinds share a word
    int mine = 0;
#pragma unroll
    for (int i = 0; i < items; ++i) loaded[i] = __ldg(&elements[min(first + i, work.end() - 1)]);
#pragma unroll
    for (int i = 0; i < items; ++i) {
      const auto key = work.keys(loaded[i]);
      mine += kinds[i] = first + i >= work.end() || key > last_key ? 0 : key < last_key ? 1 : 1 << ties_shift;
    }
    int earlier = sum_before_in_block(mine, warp_totals[side]);
#pragma unroll
    for (int i = 0; i < items; earlier += kinds[i++]) {
      const int ties = before.y + (earlier >> ties_shift);
      if (kinds[i] == 0 || (kinds[i] > 1 && ties >= bar.wanted)) continue;
      const std::int64_t place = work.line() * selection.k + before.x + (earlier & low_half) + min(ties, bar.wanted);
      const auto position = static_cast<int>(first + i);
      static_cast<Element*>(selection.values)[place] = loaded[i];
      selection.positions[place] = payload.start != nullptr ? payload[position] : position;
    }
    const int lane = threadIdx.x % warp_lanes;
    const int of_tile = sum_lanes(lane < threads / warp_lanes ? warp_totals[side][lane] : 0);
    before = {before.x + (of_tile & low_half), before.y + (of_tile >> ties_shift)};
  }
}

/// For a k of at least 1. With no launcher, it only takes its memory.
template <class Keys>
void queue(Launcher* launcher, const Selection& selection, const Keys& keys, Arena& arena) {
  constexpr int blocks_per_sm = 6;
  const std::int64_t tiles = ceil_div(std::int64_t{selection.in.length}, tile_length);
  const std::int64_t wanted = ceil_div(std::int64_t{blocks_per_sm} * Launcher::multiprocessors(), selection.lines);
  const std::int64_t piece_tiles = std::min<std::int64_t>(ceil_div(tiles, wanted), INT_MAX / tile_length);
  const auto pieces = static_cast<int>(ceil_div(tiles, piece_tiles));
  const std::int64_t histograms = selection.lines * Work<Keys>::passes;
  const std::int64_t blocks = selection.lines * pieces;
  const Work<Keys> work{selection,
                        keys,
                        pieces,
                        static_cast<int>(piece_tiles * tile_length),
                        arena.take<int>(histograms * bins),
                        arena.take<Bar>(histograms),
                        arena.take<int2>(blocks)};
  if (launcher == nullptr) return;
  launcher->launch(clear_kernel<Keys>, histograms, threads, work);
  for (int pass = 0; pass < work.passes; ++pass) launcher->launch(histogram_kernel<Keys>, blocks, threads, work, pass);
  launcher->launch(count_kernel<Keys>, blocks, threads, work);
  launcher->launch(copy_kernel<Keys>, blocks, threads, work);
}

}  // namespace assay::kernels::threshold
