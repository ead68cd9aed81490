// Top-k of a few rows in one launch, on Hopper. The blocks of a cluster share a row, and narrow down its k-th best a
// digit at a time. Each then ranks a share of the elements that reach it.

#include "kernels/select/candidate_pool.cuh"
#include "kernels/select/cluster_histogram.cuh"
#include "kernels/select/row_keys.cuh"

namespace assay::kernels {
namespace {

constexpr int min_threads = 512;
constexpr int max_threads = 1024;
constexpr int items = CandidatePool::items;

/// Of a row.
__host__ __device__ int max_candidates(const Ranking& ranking) {
  return min(CandidatePool::crowded(ranking.k), ranking.in.length);
}

#if __CUDA_ARCH__ >= 900

/// The numbers that start with the digits chosen so far.
struct Prefix {
  unsigned first, span;
  int shift;  ///< Of the next digit

  __device__ bool holds(unsigned number) const { return number - first <= span; }
  __device__ unsigned next_digit(unsigned number) const { return (number - first) >> shift; }

  __device__ void extend(unsigned digit) {
    first += digit << shift;
    span = min(span - (digit << shift), (1U << shift) - 1);
    shift = max(shift - digit_bits, 0);
  }
};

/// A warp's stretches of the row, which it goes round once in each sweep. The last stays in registers for the next.
template <class T>
class Stretches {
 public:
  using Stretch = RowStretch<T, items>;

  __device__ Stretches(const Ranking& ranking, const T* row, int rank, int blocks)
      : ranking_(ranking),
        row_(row),
        step_(blocks * blockDim.x * items),
        first_((threadIdx.x / warp_lanes * blocks + rank) * Stretch::length - skew_of(row)),
        start_(first_) {
    if (first_ < length()) load();
  }

  /// Calls `body(keys, start)`, with `ascending` keys.
  template <class Body>
  __device__ void sweep(Body body) {
    if (first_ >= length()) return;
    for (const int begun = start_;; load()) {
      body(keys_, start_);
      const int next = start_ + step_ < length() ? start_ + step_ : first_;
      if (next == begun) return;
      start_ = next;
    }
  }

 private:
  __device__ int length() const { return ranking_.in.length; }

  __device__ void load() {
    Stretch stretch;
    int keys[items];
    stretch.load(row_, start_, length());
    Stretch::prefetch(row_, start_ + step_, length());
    stretch.to_keys(start_, length(), ranking_.direction, keys);
#pragma unroll
    for (int slot = 0; slot < items; ++slot) keys_[slot] = ascending(keys[slot]);
  }

  const Ranking& ranking_;
  const T* row_;
  int step_, first_, start_;
  unsigned keys_[items];
};

/// Pools this block's elements among the best k, and up to `crowded(k)` in all. Ties are told apart by the digits of
/// their positions.
template <class T>
__device__ ClusterHistogram::Crossing pool_best(const Ranking& ranking, const T* row, int rank, int blocks,
                                                const CandidatePool& pool) {
  using Stretch = RowStretch<T, items>;
  __shared__ ClusterHistogram histogram;
  histogram.open();
  pool.resize(0);
  Stretches<T> stretches(ranking, row, rank, blocks);
  __syncthreads();
  histogram.await_opening();

  const unsigned last_position = ranking.in.length - 1;
  Prefix key{0, ascending(no_key) - 1, 32 - digit_bits};
  Prefix position{0, last_position, max(32 - __clz(last_position) - digit_bits, 0)};
  ClusterHistogram::Crossing crossing{};
#pragma unroll 1
  for (int round = 0; round == 0 || crossing.reaching > CandidatePool::crowded(ranking.k); ++round) {
    const bool by_key = round < sizeof(T);
    stretches.sweep([&](const unsigned(&keys)[items], int start) {
      if (by_key) {
#pragma unroll
        for (const unsigned mine : keys) histogram.count_if(key.holds(mine), round, key.next_digit(mine));
        return;
      }
#pragma unroll
      for (int slot = 0; slot < items; ++slot) {
        const unsigned mine = start + Stretch::offset(slot);
        histogram.count_if(key.holds(keys[slot]) && position.holds(mine), round, position.next_digit(mine));
      }
    });
    crossing = histogram.find_crossing(round, crossing.own_before, ranking.k, rank, blocks);
    if (by_key) {
      key.extend(crossing.digit);
    } else {
      position.extend(crossing.digit);
    }
  }

  stretches.sweep([&](const unsigned(&keys)[items], int start) {
    const int last_offset = static_cast<int>(position.first + position.span) - start - Stretch::lane_offset();
    unsigned slots = 0;
#pragma unroll
    for (int slot = 0; slot < items; ++slot) {
      if (keys[slot] < (Stretch::slot_offset(slot) <= last_offset ? key.first + key.span + 1 : key.first))
        slots |= 1U << slot;
    }
    pool.add<items>(slots, [&](int slot) { return candidate(keys[slot] ^ INT_MAX, start + Stretch::offset(slot)); });
  });
  __syncthreads();
  return crossing;
}

/// Pools those of a row's candidates that lie between two members of a sample, which every block draws alike. Returns
/// how many are better.
__device__ int pool_share(const Candidate* candidates, int count, int rank, int blocks, const CandidatePool& pool) {
  constexpr int max_splitters = 128;
  constexpr int slots = ceil_div(CandidatePool::crowded(max_cluster_select_k), min_threads);
  __shared__ Candidate sample[max_splitters], splitters[max_splitters];
  __shared__ int better_in_block;
  const auto for_slots = [&](auto body) {
#pragma unroll
    for (int slot = 0; slot < slots; ++slot) {
      if (slot % 2 == 0 && slot * blockDim.x >= count) break;
      body(slot, slot * blockDim.x + threadIdx.x);
    }
  };
  const int sample_bits = 31 - __clz(min(count, blocks > 8 ? max_splitters : max_splitters / 2));
  const unsigned samples = 1 << sample_bits;
  const Candidate drawn = threadIdx.x < samples ? candidates[threadIdx.x * count >> sample_bits] : 0;
  Candidate mine[slots] = {};
  for_slots([&](int slot, int place) { mine[slot] = place < count ? candidates[place] : 0; });
  if (threadIdx.x < samples) sample[threadIdx.x] = drawn;
  if (threadIdx.x == 0) better_in_block = 0;
  pool.resize(0);
  __syncthreads();
  sort_sample(sample, 1, samples, splitters);

  const auto best_in_share = [&](int share) {
    const unsigned place = share * samples / blocks;
    return place == 0 ? ~Candidate{0} : place == samples ? 0 : splitters[place];
  };
  const Candidate best = best_in_share(rank);
  const Candidate best_in_next = best_in_share(rank + 1);
  unsigned within = 0;
  int better = 0;
  for_slots([&](int slot, int) {
    better += mine[slot] > best;
    within |= unsigned{mine[slot] <= best && mine[slot] > best_in_next} << slot;
  });
  pool.add<slots>(within, [&](int slot) { return mine[slot]; });
  better = sum_lanes(better);
  if (threadIdx.x % warp_lanes == 0) atomicAdd(&better_in_block, better);
  __syncthreads();
  return better_in_block;
}

extern __shared__ uint4 pool_memory[];

#endif

/// The candidates pass through global memory, where reading them costs the same however unevenly the blocks found them.
template <class T>
__global__ __launch_bounds__(max_threads) void cluster_select_kernel(
    [[maybe_unused]] const __grid_constant__ Ranking ranking, [[maybe_unused]] BasicDivisor<int> cluster_blocks,
    [[maybe_unused]] Candidate* all_candidates) {
#if __CUDA_ARCH__ >= 900
  const CandidatePool pool(pool_memory);
  const int rank = static_cast<int>(__clusterRelativeBlockRank());
  const int blocks = cluster_blocks.value();
  const Ranking::Piece piece = ranking.piece(hopper::cluster_number(cluster_blocks), 0);
  const Line<const T> row{static_cast<const T*>(ranking.x) + piece.line * ranking.in.length, 1};
  Candidate* candidates = all_candidates + piece.line * max_candidates(ranking);
  grid_dependency_sync();

  const ClusterHistogram::Crossing found = pool_best(ranking, row.start, rank, blocks, pool);
  for (int i = threadIdx.x; i < pool.count(); i += blockDim.x) candidates[found.reaching_earlier + i] = pool[i];
  hopper::cluster_sync();

  const int better = pool_share(candidates, found.reaching, rank, blocks, pool);
  if (better < ranking.k) emit_from(better, pool, ranking, piece, row);
#endif
}

struct ClusterShape {
  int blocks, threads;
};

template <class T>
int clusters_at_once(int k, ClusterShape shape) {
  // Rounded up, since the answer is kept for each size.
  const int bytes = CandidatePool::bytes_to_rank(ceil_div(k, 256) * 256, shape.threads);
  return max_active_clusters(cluster_select_kernel<T>, shape.blocks, shape.threads, bytes);
}

/// As many blocks as can each have a multiprocessor, and a useful share. More warps slow all the steps but the sweeps.
template <class T>
ClusterShape shape_for(const Ranking& ranking) {
  const int length = ranking.in.length;
  const auto each_has_its_own = [&](int blocks) {
    return clusters_at_once<T>(ranking.k, {blocks, max_threads}) >= ranking.lines;
  };
  int blocks = length > 4 * min_threads * items ? max_cluster_blocks : max_cluster_blocks / 2;
  while (blocks > 2 && !each_has_its_own(blocks)) --blocks;
  return {blocks, length / blocks > 2 * max_threads * items && each_has_its_own(blocks) ? max_threads : min_threads};
}

}  // namespace

bool suits_cluster_select(const Ranking& ranking) {
  return ranking.k <= max_cluster_select_k && ranking.in.length < 1 << 30 &&
         with_float_type(ranking.type, [&](auto zero) {
           return clusters_at_once<decltype(zero)>(ranking.k, {2, max_threads}) > 0;
         });
}

void queue_cluster_select(Launcher* launcher, const Ranking& ranking, Arena& arena) {
  auto* candidates = arena.take<Candidate>(ranking.lines * max_candidates(ranking));
  if (launcher == nullptr) return;
  with_float_type(ranking.type, [&](auto zero) {
    using T = decltype(zero);
    const auto [blocks, threads] = shape_for<T>(ranking);
    launcher->launch_in_clusters(cluster_select_kernel<T>, ranking.lines * blocks, threads,
                                 CandidatePool::bytes_to_rank(ranking.k, threads), blocks, ranking,
                                 BasicDivisor<int>(blocks), candidates);
  });
}

}  // namespace assay::kernels
