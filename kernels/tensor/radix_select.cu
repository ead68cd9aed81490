// Top-k by one pass, for larger k. A block gathers the elements that pass a running threshold. Whenever it holds many,
// a radix select among them drops all but about k, and raises the threshold.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "assay/kernels/sort.hpp"
#include "kernels/tensor/bitonic.cuh"
#include "kernels/tensor/row_keys.cuh"

namespace assay::kernels {
namespace {

constexpr int threads = 256;
constexpr int items = 16;
constexpr int round_length = threads * items;
constexpr int rounds_ahead = 1;
constexpr int digits = 256;
static_assert(digits == threads && most_radix_select_k <= 8 * threads);

/// The most that the pool holds at the start of a round.
__host__ __device__ int crowded(int k) { return k + 1024; }

struct Tallies {
  alignas(16) int histograms[2][digits];
  Candidate varying_bits;
  int count;
};

struct Digit {
  int value, above, equal;
};

/// The digit of the `wanted`-th largest. Every warp works it out for itself, which saves a barrier.
__device__ Digit find_digit(const int* histogram, int wanted) {
  constexpr int each = digits / warp_lanes;
  const int lane = threadIdx.x % warp_lanes;
  const int first = digits - each * (lane + 1);
  const auto low = Pack<int>::load_aligned(histogram + first);
  const auto high = Pack<int>::load_aligned(histogram + first + 4);
  const int mine = low[0] + low[1] + low[2] + low[3] + high[0] + high[1] + high[2] + high[3];
  int above = scan_lanes(mine) - mine;
  Digit found{};
#pragma unroll
  for (int i = each - 1; i >= 0; --i) {
    const int equal = i < 4 ? low[i] : high[i - 4];
    if (above < wanted) found = {first + i, above, equal};
    above += equal;
  }
  const int owner = __ffs(__ballot_sync(whole_warp, above >= wanted)) - 1;
  return {__shfl_sync(whole_warp, found.value, owner), __shfl_sync(whole_warp, found.above, owner),
          __shfl_sync(whole_warp, found.equal, owner)};
}

/// The candidates so far. The whole block calls each function.
struct Pool {
  Candidate* held;
  Tallies& tallies;

  /// Returns where this thread's additions end.
  template <int count, class CandidateAt>
  __device__ int add(unsigned slots, CandidateAt candidate_at) const {
    if (slots == 0) return 0;
    int next = atomicAdd(&tallies.count, __popc(slots));
#pragma unroll
    for (int slot = 0; slot < count; ++slot) {
      if ((slots >> slot & 1) != 0) held[next++] = candidate_at(slot);
    }
    return next;
  }

  /// A bar that the best k of the first `count` reach, and at most `slack` more.
  __device__ Candidate find_bar(int count, int k, int slack) const {
    Candidate bar = 0;
    for (int pass = 0, shift = 56, wanted = k;; ++pass, shift -= 8) {
      // Ties leave digits that all candidates share, and those need no pass.
      for (; pass > 0 && (tallies.varying_bits >> shift) % digits == 0; shift -= 8)
        bar |= held[0] & Candidate{digits - 1} << shift;
      int* histogram = tallies.histograms[pass % 2];
      histogram[threadIdx.x] = 0;
      if (pass == 0 && threadIdx.x == 0) tallies.varying_bits = 0;
      __syncthreads();
      const Candidate model = held[0];
      Candidate varying = 0;
#pragma unroll 4
      for (int i = threadIdx.x; i < count; i += threads) {
        const Candidate rest = (held[i] ^ bar) >> shift;
        if (rest < digits) atomicAdd(&histogram[rest], 1);
        varying |= held[i] ^ model;
      }
      if (pass == 0) {
        varying = reduce_lanes(varying, warp_lanes, [](Candidate a, Candidate b) { return a | b; });
        if (threadIdx.x % warp_lanes == 0) atomicOr(&tallies.varying_bits, varying);
      }
      __syncthreads();
      const Digit digit = find_digit(histogram, wanted);
      bar |= static_cast<Candidate>(digit.value) << shift;
      wanted -= digit.above;
      if (digit.equal - wanted <= slack) return bar;
    }
  }

  /// Drops what doesn't reach that bar, and returns it. Called after a barrier.
  __device__ Candidate thin(int k, int slack) const {
    const int count = tallies.count;
    const Candidate bar = find_bar(count, k, slack);
    constexpr int each = 4;
    if (threadIdx.x == 0) tallies.count = 0;
    for (int first = 0; first < count; first += each * threads) {
      Candidate mine[each];
      unsigned slots = 0;
#pragma unroll
      for (int i = 0; i < each; ++i) {
        const int place = first + i * threads + threadIdx.x;
        mine[i] = place < count ? held[place] : 0;
        if (place < count && mine[i] >= bar) slots |= 1U << i;
      }
      __syncthreads();  // The survivors land only where everything has been read
      add<each>(slots, [&](int slot) { return mine[slot]; });
    }
    __syncthreads();
    return bar;
  }

  template <int each>
  __device__ void sort() const {
    Candidate mine[each];
#pragma unroll
    for (int i = 0; i < each; ++i)
      mine[i] = i * threads + threadIdx.x < tallies.count ? held[i * threads + threadIdx.x] : 0;
    __syncthreads();
    sort_block<threads>(mine, held);
#pragma unroll
    for (int i = 0; i < each; ++i) held[threadIdx.x * each + i] = mine[i];
    __syncthreads();
  }
};

/// Each warp streams its own share of the piece, in a scrambled order. So every round is a fair sample of the whole,
/// also where the data is sorted.
struct Rounds {
  int count, stride;
  int guess_rank;  ///< Among the threads' maxima in one round: the rank that k elements of the piece very likely reach

  Rounds(int length, int k) : count(ceil_div(length, round_length)), stride(count * 5 / 8) {
    while (std::gcd(stride, count) != 1) ++stride;
    const double expected = threads * -std::expm1(-k * std::min(1.0, 1.0 * round_length / length) / threads);
    guess_rank = std::min(k, static_cast<int>(expected + 4 * std::sqrt(expected * (1 - expected / threads)) + 4));
  }
};

/// Leaves the piece's best k in the pool, among others. If it starts from a guess at their bar, it may leave too few.
template <class T>
__device__ void gather(const Ranking& ranking, const T* row, int length, const Rounds& rounds, bool guesses,
                       const Pool& pool) {
  using Stretch = RowStretch<T, items>;
  const int k = ranking.k;
  const int share = static_cast<int>(threadIdx.x / warp_lanes) * rounds.count * Stretch::length - skew_of(row);
  Candidate bar = Candidate{1} << 32;  // Just above `no_key`
  int turn = rounds.count / 2;         // Sorted data has its extremes at the ends, where they would mislead the guess
  int turn_ahead = turn;
  const auto advance = [&](int& which) {
    const int start = share + which * Stretch::length;
    which += rounds.stride - (which + rounds.stride >= rounds.count ? rounds.count : 0);
    return start;
  };
  for (int round = 0; round < min(rounds_ahead, rounds.count); ++round)
    Stretch::prefetch(row, advance(turn_ahead), length);
  for (int round = 1; round <= rounds.count; ++round) {
    const int start = advance(turn);
    Stretch stretch;
    int keys[items];
    stretch.load(row, start, length);
    if (round + rounds_ahead <= rounds.count) Stretch::prefetch(row, advance(turn_ahead), length);
    stretch.to_keys(start, length, ranking.direction, keys);
    const int top = largest(keys);
    if (round == 1) {
      if (guesses) {
        pool.held[threadIdx.x] = candidate(top, start + skew_of(row) + Stretch::offset(items - 1));
        bar = max(bar, pool.find_bar(threads, rounds.guess_rank, rounds.guess_rank / 16));
      }
      if (threadIdx.x == 0) pool.tallies.count = 0;
      __syncthreads();
    }
    const unsigned slots = top >= key_in(bar) ? slots_reaching<Stretch>(bar, keys, start) : 0;
    const int end =
        pool.add<items>(slots, [&](int slot) { return candidate(keys[slot], start + Stretch::offset(slot)); });
    if (__syncthreads_or(end > crowded(k)) && round < rounds.count) bar = max(bar, pool.thin(k, k / 8 + 16));
  }
}

extern __shared__ Candidate pool_memory[];

template <class T>
__global__ __launch_bounds__(threads, min_blocks_per_sm(4)) void radix_select_kernel(Ranking ranking, Rounds rounds) {
  __shared__ Tallies tallies;
  const Pool pool{pool_memory, tallies};
  grid_dependency_sync();
  const int k = ranking.k;
  const Ranking::Piece piece = ranking.piece(blockIdx.x);
  const T* row = ranking.input<T>(piece).start;
#pragma unroll 1
  for (bool guesses = rounds.guess_rank < threads;; guesses = false) {
    gather(ranking, row, piece.length, rounds, guesses, pool);
    if (tallies.count >= k) break;
    __syncthreads();
  }

  const int each = power_of_two_for(ceil_div(k, threads), 8);
  if (tallies.count > each * threads) pool.thin(k, each * threads - k);
  if (each == 1) pool.sort<1>();
  if (each == 2) pool.sort<2>();
  if (each == 4) pool.sort<4>();
  if (each == 8) pool.sort<8>();
  const Emitter<T> emitter(ranking, piece);
#pragma unroll 4
  for (int rank = threadIdx.x; rank < k; rank += threads)
    emitter(rank, row[position_in(pool.held[rank])], position_in(pool.held[rank]));
}

}  // namespace

void queue_radix_select(Launcher& launcher, const Ranking& ranking) {
  const int shared_bytes = (crowded(ranking.k) + round_length) * static_cast<int>(sizeof(Candidate));
  const int longest_piece = ranking.in.length - static_cast<int>(ranking.pieces.value() - 1) * ranking.piece_length;
  with_float_type(ranking.type, [&](auto zero) {
    using T = decltype(zero);
    const bool skewed = skew_of(static_cast<const T*>(ranking.x)) != 0 || ranking.in.length % pack_width<T> != 0;
    launcher.launch_with_shared(radix_select_kernel<T>, ranking.lines * ranking.pieces.value(), threads, shared_bytes,
                                ranking, Rounds(longest_piece + (skewed ? pack_width<T> - 1 : 0), ranking.k));
  });
}

}  // namespace assay::kernels
