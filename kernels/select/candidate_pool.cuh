#pragma once

// A block's candidates for the best k, in shared memory.

#include <algorithm>

#include "kernels/select/candidate_buckets.cuh"

namespace assay::kernels {

/// The whole block calls each function, and all but `add` after a barrier.
class CandidatePool {
  /// The bucket that holds the k-th best.
  struct Boundary {
    Candidate least, most;
    int above, reaching;
  };

  struct alignas(16) Tallies {
    uint4 of_warps[warp_lanes];
    int warp_totals[warp_lanes];
    Boundary boundary;
    int count;
  };

 public:
  static constexpr int min_threads = 256;
  static constexpr int items = 16;  ///< The most that a thread adds in a round

  /// The most that the pool may hold at the start of a round, and that are sorted to find k.
  __host__ __device__ static constexpr int crowded(int k) { return k + 1024; }
  /// The most beyond k that `thin` leaves.
  __host__ __device__ static int slack(int k) { return k / 8 + 16; }

  __host__ __device__ static int capacity(int k, int threads) {
    return crowded(k) + threads * items > room_to_rank(k) ? crowded(k) + threads * items : room_to_rank(k);
  }

  static int bytes(int k, int threads) { return bytes_for(capacity(k, threads), threads); }
  /// For a pool that never holds more than `crowded(k)`.
  static int bytes_to_rank(int k, int threads) { return bytes_for(room_to_rank(k), threads); }

  __device__ explicit CandidatePool(uint4* memory)
      : tallies_(*reinterpret_cast<Tallies*>(memory)),
        buckets_{reinterpret_cast<int*>(&tallies_ + 1), tallies_.warp_totals},
        held_(reinterpret_cast<Candidate*>(buckets_.counts + blockDim.x * BucketCounts::per_thread)) {}

  __device__ Candidate& operator[](int place) const { return held_[place]; }
  __device__ int count() const { return tallies_.count; }
  __device__ void resize(int count) const {
    if (threadIdx.x == 0) tallies_.count = count;
  }

  /// Only the whole warp need call it. The largest result in the block is the new count, unless nothing was added.
  template <int slot_count, class CandidateAt>
  __device__ int add(unsigned slots, CandidateAt candidate_at) const {
    constexpr int few_lanes = 8;
    const int lane = threadIdx.x % warp_lanes;
    int next = 0;
    if (__popc(__ballot_sync(whole_warp, slots != 0)) <= few_lanes) {
      if (slots == 0) return 0;
      next = atomicAdd(&tallies_.count, __popc(slots));
    } else {
      const int end = scan_lanes(__popc(slots));
      if (lane == warp_lanes - 1) next = atomicAdd(&tallies_.count, end);
      next = __shfl_sync(whole_warp, next, warp_lanes - 1);
      // Lanes that each add all they have would write to the same banks, unless they take turns.
      if (__all_sync(whole_warp, slots == (1U << slot_count) - 1)) {
#pragma unroll
        for (int slot = 0; slot < slot_count; ++slot) held_[next + slot * warp_lanes + lane] = candidate_at(slot);
        return next + slot_count * warp_lanes;
      }
      next += end - __popc(slots);
    }
#pragma unroll
    for (int slot = 0; slot < slot_count; ++slot) {
      if ((slots >> slot & 1) != 0) held_[next++] = candidate_at(slot);
    }
    return next;
  }

  /// A bar that the best k of the first `count` reach, and no more than `most` in all.
  __device__ Candidate find_bar(int count, int k, int most) const {
    const AllCandidates all{held_, count};
    Boundary boundary = find_boundary(all, 0, k);
    while (boundary.reaching > most) {
      const Boundary within = find_boundary(CandidatesBetween{all, boundary.least, boundary.most}, boundary.above, k);
      boundary = {max(within.least, boundary.least), min(within.most, boundary.most), within.above, within.reaching};
    }
    return boundary.least;
  }

  /// A bar that the best k of some candidates reach, and usually few more. They needn't be in the pool.
  template <class Candidates>
  __device__ Candidate rough_bar(const Candidates& candidates, int k) const {
    return find_boundary(candidates, 0, k).least;
  }

  /// Drops all but the best k and their `slack`, and returns the bar that those reach.
  __device__ Candidate thin(int k) const {
    for (int count = tallies_.count;;) {
      const Candidate bar = find_bar(count, k, max(k + slack(k), count / 2));
      drop_below(bar, count);
      count = tallies_.count;
      __syncthreads();  // The caller may add at once
      if (count <= k + slack(k)) return bar;
    }
  }

  /// Calls `emit(rank, candidate)` for the best k of at most `crowded(k)`. Unless they must be `sorted`, ranks
  /// are exact only in the bucket where the k end.
  template <class Emit>
  __device__ void rank(int k, bool sorted, Emit emit) const {
    constexpr int max_bucket = 128;
    const int count = tallies_.count;
    if (count <= max_bucket) {
      if (threadIdx.x < count) rank_in_bucket(held_, threadIdx.x, 0, count, k, emit);
      return;
    }
    buckets_.clear();
    const AllCandidates all{held_, count};
    const EvenBuckets even(all, tallies_.of_warps);
    const BucketCounts::Starts mine = buckets_.tally(all, even);
    bool is_crowded = false;
#pragma unroll
    for (int i = 0; i < BucketCounts::per_thread; ++i)
      is_crowded |=
          mine.starts[i] < k && (sorted || mine.starts[i + 1] > k) && mine.starts[i + 1] - mine.starts[i] > max_bucket;
    set_starts(mine);
    if (!__syncthreads_or(is_crowded)) return deal_and_rank(even, count, k, sorted, emit);

    buckets_.clear();
    const SampledBuckets sampled(held_, count, held_ + 2 * count);
    set_starts(buckets_.tally(all, sampled));
    __syncthreads();
    deal_and_rank(sampled, count, k, sorted, emit);
  }

 private:
  __host__ __device__ static int room_to_rank(int k) { return 2 * crowded(k) + SampledBuckets::max_samples; }

  static int bytes_for(int candidates, int threads) {
    return sizeof(Tallies) + threads * sizeof(int4) + candidates * sizeof(Candidate);
  }

  /// `above` candidates are better than these.
  template <class Candidates>
  __device__ Boundary find_boundary(const Candidates& candidates, int above, int k) const {
    buckets_.clear();
    const EvenBuckets even(candidates, tallies_.of_warps);
    const BucketCounts::Starts mine = buckets_.tally(candidates, even);
    const int wanted = k - above;
    if (mine.starts[0] < wanted && mine.starts[BucketCounts::per_thread] >= wanted) {
      int bucket = threadIdx.x * BucketCounts::per_thread;
      int start = mine.starts[0];
      int end = mine.starts[1];
#pragma unroll
      for (int i = 2; i <= BucketCounts::per_thread; ++i) {
        if (end < wanted) ++bucket, start = end, end = mine.starts[i];
      }
      const Candidate most = bucket == 0 ? ~Candidate{0} : even.end_of(bucket - 1) - 1;
      tallies_.boundary = {even.end_of(bucket), most, above + start, above + end};
    }
    __syncthreads();
    return tallies_.boundary;
  }

  __device__ void drop_below(Candidate bar, int count) const {
    constexpr int each = 8;
    resize(0);
    for (int first = 0; first < count; first += each * blockDim.x) {
      Candidate mine[each];
      unsigned slots = 0;
#pragma unroll
      for (int i = 0; i < each; ++i) {
        const int place = first + i * blockDim.x + threadIdx.x;
        mine[i] = place < count ? held_[place] : 0;
        if (place < count && mine[i] >= bar) slots |= 1U << i;
      }
      __syncthreads();  // The survivors land only where everything has been read
      add<each>(slots, [&](int slot) { return mine[slot]; });
    }
    __syncthreads();
  }

  __device__ void set_starts(const BucketCounts::Starts& mine) const {
    buckets_.mine() = {mine.starts[0], mine.starts[1], mine.starts[2], mine.starts[3]};
  }

  template <class Emit>
  __device__ static void rank_in_bucket(const Candidate* dealt, int place, int begin, int end, int k, Emit emit) {
    const Candidate mine = dealt[place];
    int rank = begin;
#pragma unroll 4
    for (int other = begin; other < end; ++other) rank += dealt[other] > mine;
    if (rank < k) emit(rank, mine);
  }

  /// Dealing turns each bucket's start into its end.
  template <class Buckets, class Emit>
  __device__ void deal_and_rank(const Buckets& buckets, int count, int k, bool sorted, Emit emit) const {
    Candidate* dealt = held_ + count;
    for (int i = threadIdx.x; i < count; i += blockDim.x)
      dealt[atomicAdd(&buckets_.counts[buckets.of(held_[i])], 1)] = held_[i];
    __syncthreads();
    for (int i = threadIdx.x; i < count; i += blockDim.x) {
      const int bucket = buckets.of(dealt[i]);
      const int begin = bucket == 0 ? 0 : buckets_.counts[bucket - 1];
      if (begin >= k) return;
      const int end = buckets_.counts[bucket];
      const bool stays = !sorted && end <= k;
      rank_in_bucket(dealt, i, stays ? i : begin, stays ? i : end, k, emit);
    }
  }

  Tallies& tallies_;
  BucketCounts buckets_;
  Candidate* held_;
};

/// Ranks at most `crowded(k)` candidates, and writes them as a piece's results from `first_rank` up to k.
template <class T>
__device__ void emit_from(int first_rank, const CandidatePool& pool, const Ranking& ranking,
                          const Ranking::Piece& piece, Line<const T> input) {
  const Emitter<T> emitter(ranking, piece);
  pool.rank(ranking.k - first_rank, ranking.must_be_sorted, [&](int place, Candidate best) {
    emitter(first_rank + place, value_at(input, position_in(best), key_in(best), ranking.direction), position_in(best));
  });
}

/// Writes the pool's best k as a piece's results. Called after a barrier.
template <class T>
__device__ void emit_best(const CandidatePool& pool, const Ranking& ranking, const Ranking::Piece& piece) {
  if (pool.count() > CandidatePool::crowded(ranking.k)) pool.thin(ranking.k);
  emit_from(0, pool, ranking, piece, ranking.input<T>(piece));
}

}  // namespace assay::kernels
