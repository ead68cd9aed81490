// Top-k of short contiguous lines, for small k. A few lanes share a line. Each sorts its elements in runs of k or a
// few more, and every merge of two runs keeps only the better half.

#include "kernels/select/networks.cuh"

namespace assay::kernels {
namespace {

constexpr int threads = 128;
constexpr int items = max_network_select_length / warp_lanes;

/// A key above a position, of which the smaller comes first.
template <class T>
using WordOf = std::conditional_t<sizeof(T) == 4, unsigned long long, unsigned>;

/// Two 16-bit floats' keys, as `ascending` has them.
template <class T>
__device__ unsigned key_pair(unsigned bits, int direction) {
  using Pair = PairOf<T>;
  // The sum turns -0 into +0, and every NaN into the largest.
  const auto alike = same_bits<unsigned>(__hadd2(same_bits<Pair>(bits), same_bits<Pair>(0U)));
  unsigned signs;
  asm("prmt.b32 %0, %1, 0, 0xBB99;" : "=r"(signs) : "r"(alike));
  return alike ^ (signs & 0x7FFF7FFF) ^ (direction > 0 ? 0x7FFF7FFF : 0x80008000);
}

template <class T>
__device__ void to_words(const Pack<T>& pack, int first, int direction, WordOf<T>* words) {
#pragma unroll
  for (int j = 0; j < pack_width<T>; j += 4 / sizeof(T)) {
    if constexpr (sizeof(T) == 4) {
      words[j] = WordOf<T>{ascending(key_of(pack.get(j), direction))} << 32 | static_cast<unsigned>(first + j);
    } else {
      const uint4 four = same_bits<uint4>(pack);
      const unsigned pairs[]{four.x, four.y, four.z, four.w};
      const unsigned keys = key_pair<T>(pairs[j / 2], direction);
      const unsigned positions = (first + j) * 0x10001 + 0x10000;
      words[j] = __byte_perm(positions, keys, 0x5410);
      words[j + 1] = __byte_perm(positions, keys, 0x7632);
    }
  }
}

template <class T>
__device__ int key_in_word(WordOf<T> word, int direction) {
  if constexpr (sizeof(T) == 4) {
    return static_cast<int>(word >> 32) ^ INT_MAX;
  } else {
    const unsigned key = word >> 16 ^ (direction > 0 ? 0x7FFF : 0x8000);
    return key_of(same_bits<T>(static_cast<std::uint16_t>(key >= 0x8000 ? key ^ 0x7FFF : key)), direction);
  }
}

/// Of two sorted runs, in order.
template <class Word, int kept, class Other>
__device__ void keep_better_half(Word (&best)[kept], Other other) {
  Word others[kept];
#pragma unroll
  for (int i = 0; i < kept; ++i) others[i] = other(kept - 1 - i);
#pragma unroll
  for (int i = 0; i < kept; ++i) best[i] = min(best[i], others[i]);
  sort_bitonic_runs<kept>(best);
}

template <class T, int kept>
__global__ __launch_bounds__(threads) void network_select_kernel(Ranking ranking, int team_bits, bool evicts_first) {
  using Word = WordOf<T>;
  constexpr int width = pack_width<T>;
  __shared__ Word winners[threads][kept];
  const int team = 1 << team_bits;
  const int rank = threadIdx.x & (team - 1);
  const std::int64_t first_line = std::int64_t{blockIdx.x} * (threads >> team_bits);
  const int length = ranking.in.length;
  const T* x = static_cast<const T*>(ranking.x);
  const T* row = x + min(first_line + (threadIdx.x >> team_bits), ranking.lines - 1) * length;
  const auto first_of = [&](int pack) { return ((pack << team_bits) + rank) * width; };
  grid_dependency_sync();

  // What is missing ties with the last of all values, and loses by its position.
  const T last(ranking.direction > 0 ? -infinity : not_a_number);
  Pack<T> packs[items / width];
  if (length == items << team_bits && skew_of(row) == 0) {
#pragma unroll
    for (int i = 0; i < items / width; ++i)
      packs[i] = Pack<T>::load_aligned(row + first_of(i), CachePolicy(evicts_first));
  } else {
#pragma unroll
    for (int i = 0; i < items / width; ++i) packs[i] = Pack<T>::load_within(row, first_of(i), length, last);
  }
  Word words[items];
#pragma unroll
  for (int i = 0; i < items / width; ++i) to_words(packs[i], first_of(i), ranking.direction, words + i * width);
  sort_runs<kept>(words);

  Word best[kept];
#pragma unroll
  for (int i = 0; i < kept; ++i) best[i] = words[i];
#pragma unroll
  for (int first = kept; first < items; first += kept) keep_better_half(best, [&](int i) { return words[first + i]; });
#pragma unroll 1
  for (int distance = 1; distance < team; distance *= 2)
    keep_better_half(best, [&](int i) { return __shfl_xor_sync(whole_warp, best[i], distance); });

  if (rank == 0) {
#pragma unroll
    for (int i = 0; i < kept; ++i) winners[threadIdx.x >> team_bits][i] = best[i];
  }
  __syncthreads();
  for (int i = threadIdx.x; i < (threads >> team_bits) * kept; i += threads) {
    const std::int64_t line = first_line + i / kept;
    if (line >= ranking.lines || i % kept >= ranking.k) continue;
    const Word word = winners[i / kept][i % kept];
    const int position = static_cast<std::uint16_t>(word);
    const T value = value_at(Line<const T>{x + line * length, 1}, position, key_in_word<T>(word, ranking.direction),
                             ranking.direction);
    Emitter<T>(ranking, ranking.piece(line, 0))(i % kept, value, position);
  }
}

}  // namespace

void queue_network_select(Launcher& launcher, const Ranking& ranking) {
  with_float_type(ranking.type, [&](auto zero) {
    using T = decltype(zero);
    const int team = power_of_two_for(ceil_div(ranking.in.length, items), warp_lanes);
    launcher.launch(ranking.k <= 8 ? network_select_kernel<T, 8> : network_select_kernel<T, max_network_select_k>,
                    ceil_div(ranking.lines, threads / team), threads, ranking, __builtin_ctz(team),
                    ranking.should_evict_first());
  });
}

}  // namespace assay::kernels
