// Sorting pieces that fit in one block.
//
// The radix sort moves one word for each element: 16 bits of its key, above its position. An f32 is sorted by the
// lower half of its key and then by the upper, which the position looks up in between.

#include <algorithm>

#include "kernels/select/radix_digits.cuh"
#include "kernels/select/ranking.cuh"

namespace assay::kernels {
namespace {

constexpr int max_items = 36;
constexpr int item_group = 4;      // Items are skipped in groups, within which instructions can overlap
constexpr int counters_each = 12;  // Three packs, which threads can read side by side without bank conflicts
constexpr int max_warp_bytes = warp_lanes * (max_items + counters_each) * 4;
constexpr unsigned position_mask = 0xFFFF;

/// A warp holds consecutive words: item i of a lane is the (32 i + lane)-th.
struct BlockSorter {
  unsigned* staged;
  int* counters;  ///< [digits,warps | 1], the odd pitch spreading a warp's over the banks
  int* warp_totals;
  int items;

  __device__ static int lane() { return threadIdx.x % warp_lanes; }
  __device__ static int warp() { return threadIdx.x / warp_lanes; }
  __device__ int place(int item) const { return (warp() * items + item) * warp_lanes + lane(); }

  template <class Body>
  __device__ void for_items(Body body) const {
#pragma unroll
    for (int first = 0; first < max_items; first += item_group) {
      if (first >= items) break;
#pragma unroll
      for (int item = first; item < first + item_group; ++item) body(item);
    }
  }

  /// Puts `convert` of each element in shared memory. Past the end go words that sort last.
  template <class T, class Convert>
  __device__ void stage(Line<const T> input, int length, Convert convert) const {
    constexpr int batch = 8;
    __syncthreads();
#pragma unroll 1
    for (int first = 0; first < items; first += batch) {
      T loaded[batch];
#pragma unroll
      for (int i = 0; i < batch; ++i) loaded[i] = place(first + i) < length ? input[place(first + i)] : T();
#pragma unroll
      for (int i = 0; i < batch; ++i) {
        if (first + i < items) staged[place(first + i)] = place(first + i) < length ? convert(loaded[i]) : ~0U;
      }
    }
    __syncthreads();
  }

  /// Turns the counts into the places where each warp's share of each digit starts.
  __device__ void scan_counters() const {
    int* mine = counters + threadIdx.x * counters_each;
    int total = 0;
#pragma unroll
    for (int i = 0; i < counters_each; i += 4) {
      const auto counts = Pack<int>::load_aligned(mine + i);
      total += counts[0] + counts[1] + counts[2] + counts[3];
    }
    int before = sum_before_in_block(total, warp_totals);
#pragma unroll
    for (int i = 0; i < counters_each; i += 4) {
      const auto counts = Pack<int>::load_aligned(mine + i);
      const int middle = before + counts[0] + counts[1];
      *reinterpret_cast<int4*>(mine + i) = {before, before + counts[0], middle, middle + counts[2]};
      before = middle + counts[2] + counts[3];
    }
  }

  __device__ void sort_by_digit(unsigned (&words)[max_items], int shift) const {
    const int pitch = blockDim.x / warp_lanes | 1;
    const auto counter = [&](unsigned word) { return counters + warp() + (word >> shift & (digits - 1)) * pitch; };
#pragma unroll
    for (int i = 0; i < counters_each; i += 4)
      *reinterpret_cast<int4*>(counters + threadIdx.x * counters_each + i) = {};
    __syncthreads();
    for_items([&](int item) { atomicAdd(counter(words[item]), 1); });
    __syncthreads();
    scan_counters();
    __syncthreads();
    for_items([&](int item) { staged[take_place(words[item], shift, counter(words[item]))] = words[item]; });
    __syncthreads();
    for_items([&](int item) { words[item] = staged[place(item)]; });
  }
};

extern __shared__ uint4 sorter_memory[];

template <class T>
__global__ __launch_bounds__(1024) void block_sort_kernel(Ranking ranking, int first_piece, Divisor pieces, int items) {
  __shared__ int warp_totals[warp_lanes];
  auto* staged = reinterpret_cast<unsigned*>(sorter_memory);
  const BlockSorter sorter{staged, reinterpret_cast<int*>(staged + blockDim.x * items), warp_totals, items};
  launch_dependent_grids();
  grid_dependency_sync();
  const auto [line, number] = pieces.divide(blockIdx.x);
  const Ranking::Piece piece = ranking.piece(line, first_piece + static_cast<int>(number));
  const Line<const T> input = ranking.input<T>(piece);
  unsigned words[max_items];
#pragma unroll
  for (int item = 0; item < max_items; ++item) words[item] = sorter.place(item);

#pragma unroll 1
  for (int unused_bits = sizeof(T) == 4 ? 16 : 0; unused_bits >= 0; unused_bits -= 16) {
    sorter.stage(input, piece.length,
                 [&](T value) { return ascending(key_of(value, ranking.direction)) << unused_bits; });
    sorter.for_items(
        [&](int item) { words[item] = __byte_perm(words[item], staged[words[item] & position_mask], 0x7610); });
#pragma unroll 1
    for (int shift = 16; shift < 32; shift += digit_bits) sorter.sort_by_digit(words, shift);
  }

  sorter.stage(input, piece.length, [](T value) { return unsigned{same_bits<BitsOf<T>>(value)}; });
  const Emitter<BitsOf<T>> emitter(ranking, piece);
  const int kept = min(ranking.k, piece.length);
  sorter.for_items([&](int item) {
    const int position = static_cast<int>(words[item] & position_mask);
    if (sorter.place(item) < kept) emitter(sorter.place(item), static_cast<BitsOf<T>>(staged[position]), position);
  });
}

int max_warps() { return std::min(warp_lanes, (shared_memory_limit() - 1024) / max_warp_bytes); }

/// Some pieces of each line, none longer than `length`.
void queue_pieces(Launcher& launcher, const Ranking& ranking, int first, int count, int length) {
  // A multiprocessor has registers for 32 warps. Those that no further block could use are given to these.
  const auto blocks_together =
      static_cast<int>(std::min<std::int64_t>(warp_lanes / ceil_div(length, warp_lanes * max_items),
                                              ceil_div(ranking.lines * count, Launcher::multiprocessors())));
  const int warps = std::min(warp_lanes / blocks_together, max_warps());
  const int items = ceil_div(length, warps * warp_lanes * item_group) * item_group;
  const int threads = ceil_div(length, warp_lanes * items) * warp_lanes;
  with_float_type(ranking.type, [&](auto zero) {
    launcher.launch_with_shared(block_sort_kernel<decltype(zero)>, ranking.lines * count, threads,
                                threads * (items + counters_each) * 4, ranking, first, Divisor(count), items);
  });
}

}  // namespace

int max_block_sort_length() { return max_warps() * warp_lanes * max_items; }

void queue_block_sort(Launcher& launcher, const Ranking& ranking) {
  const auto last = static_cast<int>(ranking.pieces.value() - 1);
  const int last_length = ranking.in.length - last * ranking.piece_length;
  // A block takes as long for padding as for elements, so a short last piece gets smaller blocks.
  if (last_length < ranking.piece_length * 7 / 8) {
    queue_pieces(launcher, ranking, 0, last, ranking.piece_length);
    queue_pieces(launcher, ranking, last, 1, last_length);
  } else {
    queue_pieces(launcher, ranking, 0, last + 1, std::max(last_length, ranking.piece_length));
  }
}

}  // namespace assay::kernels
