// Sorting contiguous lines that fit in one warp's registers, by a network.
//
// The network moves one word for each element: as much of its key as fits above its position. That is all of a 16-bit
// key. For f32, the few neighbours whose words tie are then told apart by the rest of their keys.

#include "kernels/select/networks.cuh"

namespace assay::kernels {
namespace {

constexpr int warps = 2;

template <class Bits, int items>
struct WarpSorter {
  static constexpr int capacity = items * warp_lanes;
  static constexpr int position_bits = items > 32 ? 11 : 10;
  static constexpr unsigned position_mask = (1U << position_bits) - 1;

  struct Shared {
    Bits values[capacity];
    /// First the rest of each key, and then the positions in order, where the padding spreads lanes over the banks.
    alignas(4) std::uint16_t shorts[(items + 2) * warp_lanes];
  };

  Shared& shared;
  unsigned words[items];

  __device__ static int lane() { return threadIdx.x % warp_lanes; }

  __device__ static unsigned sort_key(Bits bits, const Ranking& ranking) {
    if constexpr (sizeof(Bits) == 4) {
      return ascending(key_of(same_bits<float>(bits), ranking.direction));
    } else {
      return ascending(ranking.type == FloatType::f16 ? key_of(same_bits<__half>(bits), ranking.direction)
                                                      : key_of(same_bits<__nv_bfloat16>(bits), ranking.direction));
    }
  }

  /// Places past the end get words that sort last.
  __device__ void load(const Bits* row, const Ranking& ranking) {
    const int room = ranking.in.length - lane();
    const Bits first = row[0];  // Stands in for what is missing, and so leaves the range of the keys as it is
#pragma unroll
    for (int i = 0; i < items; ++i) words[i] = i * warp_lanes < room ? row[i * warp_lanes + lane()] : 0;
    unsigned least = ~0U;
    unsigned most = 0;
#pragma unroll
    for (int i = 0; i < items; ++i) {
      shared.values[i * warp_lanes + lane()] = words[i];
      words[i] = sort_key(i * warp_lanes < room ? words[i] : first, ranking);
      least = min(least, words[i]);
      most = max(most, words[i]);
    }

    // Keys in a narrow range share their upper bits, which would leave nothing in the words but ties.
    least = sizeof(Bits) == 4 ? ~max_lanes(~least) : 0;
    const unsigned stretch = sizeof(Bits) == 4 ? 1U << __clz((max_lanes(most) - least) | 1) : 1;
#pragma unroll
    for (int i = 0; i < items; ++i) {
      const unsigned key = i * warp_lanes < room ? (words[i] - least) * stretch : ~0U;
      if (sizeof(Bits) == 4) shared.shorts[i * warp_lanes + lane()] = key & position_mask;
      words[i] = (key & ~position_mask) | (i * warp_lanes + lane());
    }
    __syncwarp();
  }

  /// Gives the sorted words new keys, which order them as their whole keys would. A run of ties takes as many numbers
  /// as the rest of a key can have, and any other word takes one, so that they all fit.
  __device__ void refine_keys() {
    constexpr unsigned one = 1U << position_bits;
    const unsigned before = __shfl_up_sync(whole_warp, words[items - 1], 1);
    const unsigned after = __shfl_down_sync(whole_warp, words[0], 1);
    bool ties_before = lane() > 0 && (before ^ words[0]) < one;
    unsigned taken = 0;
#pragma unroll
    for (int i = 0; i < items; ++i) {
      const bool ties_after = i + 1 < items ? (words[i] ^ words[(i + 1) % items]) < one
                                            : lane() + 1 < warp_lanes && (words[i] ^ after) < one;
      const unsigned position = words[i] & position_mask;
      const unsigned rest = ties_before || ties_after ? shared.shorts[position] : 0;
      words[i] = (taken + rest) * one + position;
      if (!ties_after) taken += ties_before ? one : 1;
      ties_before = ties_after;
    }
    const unsigned start = (scan_lanes(static_cast<int>(taken)) - taken) * one;
#pragma unroll
    for (unsigned& word : words) word += start;
  }

  /// By swapping neighbours, which is enough for short runs of ties. False if it wasn't.
  __device__ bool settle() {
    constexpr int max_rounds = 3;
#pragma unroll 1
    for (int round = 0; round < max_rounds; ++round) {
#pragma unroll
      for (int i = 0; i + 1 < items; i += 2) put_in_order(words[i], words[i + 1]);
#pragma unroll
      for (int i = 1; i + 1 < items; i += 2) put_in_order(words[i], words[i + 1]);
      const unsigned before = __shfl_up_sync(whole_warp, words[items - 1], 1);
      const unsigned after = __shfl_down_sync(whole_warp, words[0], 1);
      if (lane() > 0) words[0] = max(words[0], before);
      if (lane() + 1 < warp_lanes) words[items - 1] = min(words[items - 1], after);
      bool is_sorted = true;
#pragma unroll
      for (int i = 0; i + 1 < items; i += 2) is_sorted &= words[i] < words[i + 1];
      if (__all_sync(whole_warp, is_sorted)) return true;
    }
    return false;
  }

  __device__ void sort() {
#pragma unroll 1
    for (bool is_exact = sizeof(Bits) == 2;; is_exact = true) {
      sort_warp(words);
      if (is_exact) return;
      refine_keys();
      if (settle()) return;
    }
  }

  __device__ void emit(const Ranking& ranking, const Ranking::Piece& piece) {
    __syncwarp();
    auto* pairs = reinterpret_cast<unsigned*>(shared.shorts) + lane() * (items / 2 + 1);
#pragma unroll
    for (int i = 0; i < items; i += 2) pairs[i / 2] = __byte_perm(words[i], words[i + 1], 0x5410);
    __syncwarp();
    const Emitter<Bits> emitter(ranking, piece);
#pragma unroll 4
    for (unsigned rank = lane(); rank < ranking.k; rank += warp_lanes) {
      const int position = shared.shorts[rank + rank / items * 2] & position_mask;
      emitter(rank, shared.values[position], position);
    }
  }
};

template <class Bits, int items>
__global__ __launch_bounds__(warps* warp_lanes) void warp_sort_kernel(Ranking ranking) {
  using Sorter = WarpSorter<Bits, items>;
  __shared__ typename Sorter::Shared shared[warps];
  grid_dependency_sync();
  const std::int64_t line = std::int64_t{blockIdx.x} * warps + threadIdx.x / warp_lanes;
  if (line >= ranking.lines) return;
  Sorter sorter{shared[threadIdx.x / warp_lanes], {}};
  sorter.load(static_cast<const Bits*>(ranking.x) + line * ranking.in.length, ranking);
  sorter.sort();
  sorter.emit(ranking, ranking.piece(line, 0));
}

template <class Bits, int items, int... more_items>
auto kernel_for(int length) {
  if constexpr (sizeof...(more_items) > 0) {
    if (length > items * warp_lanes) return kernel_for<Bits, more_items...>(length);
  }
  return warp_sort_kernel<Bits, items>;
}

}  // namespace

void queue_warp_sort(Launcher& launcher, const Ranking& ranking) {
  with_bits_type(ranking.type, [&](auto zero) {
    launcher.launch(kernel_for<decltype(zero), 4, 8, 16, 32, 48, max_warp_sort_length / warp_lanes>(ranking.in.length),
                    ceil_div(ranking.lines, warps), warps * warp_lanes, ranking);
  });
}

}  // namespace assay::kernels
