// Top-k by one pass, for larger k. A block gathers the elements that pass a running threshold. Whenever it holds many,
// a histogram of them drops all but about k, and raises the threshold.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "assay/kernels/sort.hpp"
#include "kernels/select/candidate_pool.cuh"
#include "kernels/select/row_keys.cuh"

namespace assay::kernels {
namespace {

constexpr int threads = CandidatePool::min_threads;
constexpr int items = CandidatePool::items;
constexpr int round_length = threads * items;
constexpr int rounds_ahead = 1;

/// Each warp streams its own share of the piece, in a scrambled order. So every round is a fair sample of the whole,
/// also where the data is sorted.
struct Rounds {
  int count, stride;
  int guess_rank;  ///< Among the threads' maxima in one round: the rank that k elements of the piece very likely reach

  Rounds(int length, int k) : count(ceil_div(length, round_length)), stride(count * 5 / 8) {
    while (std::gcd(stride, count) != 1) ++stride;
    // A short piece leaves the last warps with nothing.
    constexpr int stretch_length = warp_lanes * items;
    const double maxima = 1.0 * std::min(length, ceil_div(length, count * stretch_length) * stretch_length) / items;
    const double expected = maxima * -std::expm1(-1.0 * k * items / length);
    guess_rank = std::min(k, static_cast<int>(expected + 4 * std::sqrt(expected * (1 - expected / maxima)) + 4));
  }
};

/// Leaves the piece's best k in the pool, among others. If it starts from a guess at their bar, it may leave too few.
template <class T>
__device__ void gather(const Ranking& ranking, const T* row, int length, const Rounds& rounds, bool guesses,
                       const CandidatePool& pool) {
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
        pool[threadIdx.x] = candidate(top, start + skew_of(row) + Stretch::offset(items - 1));
        __syncthreads();
        bar = max(bar, pool.find_bar(threads, rounds.guess_rank, rounds.guess_rank + rounds.guess_rank / 4 + 4));
      }
      pool.resize(0);
      __syncthreads();
    }
    const unsigned slots = top >= key_in(bar) ? slots_reaching<Stretch>(bar, keys, start) : 0;
    const int end =
        pool.add<items>(slots, [&](int slot) { return candidate(keys[slot], start + Stretch::offset(slot)); });
    if (__syncthreads_or(end > CandidatePool::crowded(k)) && round < rounds.count) bar = max(bar, pool.thin(k));
  }
}

extern __shared__ uint4 pool_memory[];

template <class T>
__global__ __launch_bounds__(threads, min_blocks_per_sm(4)) void radix_select_kernel(Ranking ranking, Rounds rounds) {
  __builtin_assume(blockDim.x == threads);
  const CandidatePool pool(pool_memory);
  grid_dependency_sync();
  const int k = ranking.k;
  const Ranking::Piece piece = ranking.piece(blockIdx.x);
  const T* row = ranking.input<T>(piece).start;
#pragma unroll 1
  for (bool guesses = rounds.guess_rank < threads;; guesses = false) {
    gather(ranking, row, piece.length, rounds, guesses, pool);
    if (pool.count() >= k) break;
    __syncthreads();
  }
  emit_best<T>(pool, ranking, piece);
}

}  // namespace

void queue_radix_select(Launcher& launcher, const Ranking& ranking) {
  const int shared_bytes = CandidatePool::bytes(ranking.k, threads);
  const int longest_piece = ranking.in.length - static_cast<int>(ranking.pieces.value() - 1) * ranking.piece_length;
  with_float_type(ranking.type, [&](auto zero) {
    using T = decltype(zero);
    const bool skewed = skew_of(static_cast<const T*>(ranking.x)) != 0 || ranking.in.length % pack_width<T> != 0;
    launcher.launch_with_shared(radix_select_kernel<T>, ranking.lines * ranking.pieces.value(), threads, shared_bytes,
                                ranking, Rounds(longest_piece + (skewed ? pack_width<T> - 1 : 0), ranking.k));
  });
}

}  // namespace assay::kernels
