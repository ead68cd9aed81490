// Top-k of long rows, by the whole card. A pass at the memory's speed notes the winner of each small group of
// neighbours, and further passes do the same to the winners. The best k elements lie within the k groups whose winners
// are best, so one block for each row then picks those among the finalists, and reads only them again, level by level.

#include <cmath>

#include "kernels/common/access.cuh"
#include "kernels/select/candidate_pool.cuh"
#include "kernels/select/row_keys.cuh"

namespace assay::kernels {
namespace {

constexpr int winners_threads = 256;
constexpr int winners_packs = 4;
constexpr int max_final_threads = 1024;
constexpr int max_levels = 9;
constexpr int least_group_limit = 16;

/// A group is the packs of 2^lane_bits lanes, which lie on 16-byte boundaries. So a skewed row's first is short.
struct Level {
  const void* rows;
  int length, pitch;
  int lane_bits;

  template <class T>
  __device__ const T* row(std::int64_t line) const {
    return static_cast<const T*>(rows) + line * pitch;
  }
};

/// The input is level 0, and each later one holds the winners of the one before.
struct Bracket {
  Level levels[max_levels];
  int top;
};

template <class T>
__global__ __launch_bounds__(winners_threads) void winners_kernel(Level players, Level winners, std::int64_t lines,
                                                                  Divisor line_stretches, int direction,
                                                                  bool evicts_first) {
  constexpr int width = pack_width<T>;
  using Stretch = RowStretch<T, winners_packs * width>;
  launch_dependent_grids();
  const auto [line, number] =
      line_stretches.divide(std::int64_t{blockIdx.x} * (winners_threads / warp_lanes) + threadIdx.x / warp_lanes);
  grid_dependency_sync();
  if (line >= lines) return;
  const T* row = players.row<T>(line);
  const int start = static_cast<int>(number) * Stretch::length - skew_of(row);
  Stretch stretch;
  int keys[winners_packs * width];
  stretch.load(row, start, players.length, CachePolicy(evicts_first));
  stretch.to_keys(start, players.length, direction, keys);

  const int last_key = key_of(T(direction > 0 ? -infinity : not_a_number), direction);  // For a group with no element
  const int lanes = 1 << players.lane_bits;
  int best[winners_packs];
#pragma unroll
  for (int i = 0; i < winners_packs; ++i) {
    best[i] = last_key;
#pragma unroll
    for (int j = 0; j < width; ++j) best[i] = max(best[i], keys[i * width + j]);
  }
  for (int distance = 1; distance < lanes; distance *= 2) {
#pragma unroll
    for (int& key : best) key = max(key, __shfl_xor_sync(whole_warp, key, distance));
  }
  if ((threadIdx.x & (lanes - 1)) != 0) return;
  T* out = const_cast<T*>(winners.row<T>(line));
#pragma unroll
  for (int i = 0; i < winners_packs; ++i) {
    const int pack = (static_cast<int>(number) * winners_packs + i) * warp_lanes + threadIdx.x % warp_lanes;
    const int group = pack >> players.lane_bits;
    if (group < winners.length) out[group] = value_of<T>(best[i], direction);
  }
}

__host__ __device__ int max_groups_kept(int k) { return k + 2 * CandidatePool::slack(k); }

/// A round's finalists, in registers. Most miss the bar, and so never reach shared memory.
class Finalists {
 public:
  static constexpr int slots = CandidatePool::items;

  /// The `count` from `first` on. Each warp takes a stretch of them.
  template <class T>
  __device__ Finalists(const T* row, int first, int count, int direction) {
    each_ = (count + blockDim.x - 1) >> (__ffs(blockDim.x) - 1);
    const int offset = threadIdx.x / warp_lanes * each_ * warp_lanes + threadIdx.x % warp_lanes;
    start_ = first + offset;
    held_ = min(each_, (count - offset + warp_lanes - 1) / warp_lanes);
    const T leading = row[first];
    T loaded[slots] = {};
    for_slots([&](int slot) { loaded[slot] = load_if(slot < held_, row + start_ + slot * warp_lanes, T()); });
    for_slots([&](int slot) { keys_[slot] = key_of(loaded[slot], direction); });
    model_ = candidate(key_of(leading, direction), first);
  }

  __device__ Candidate at(int slot) const { return candidate(keys_[slot], start_ + slot * warp_lanes); }
  __device__ Candidate model() const { return model_; }

  template <class Body>
  __device__ void visit(Body body) const {
    for_slots([&](int slot) {
      if (slot < held_) body(at(slot));
    });
  }

  __device__ unsigned slots_reaching(Candidate bar) const {
    unsigned reaching = 0;
    for_slots([&](int slot) { reaching |= unsigned{at(slot) >= bar} << slot; });
    return reaching & ((1U << max(held_, 0)) - 1);
  }

 private:
  /// Four at a time, so that their latencies overlap. So it may pass the last that is held.
  template <class Body>
  __device__ void for_slots(Body body) const {
#pragma unroll
    for (int slot = 0; slot < slots; ++slot) {
      if (slot % 4 == 0 && slot >= each_) break;
      body(slot);
    }
  }

  int keys_[slots] = {};
  int start_, each_, held_;
  Candidate model_;
};

/// Returns a bar that the best k reach.
template <class T>
__device__ Candidate pool_finalists(const CandidatePool& pool, const T* row, int length, int k, int direction) {
  Candidate bar = 0;
  pool.resize(0);
  __syncthreads();
  for (int first = 0;;) {
    const int count = min(length - first, static_cast<int>(Finalists::slots * blockDim.x));
    const Finalists finalists(row, first, count, direction);
    if (first == 0 && count > max_groups_kept(k)) bar = pool.rough_bar(finalists, k);
    const int end =
        pool.add<Finalists::slots>(finalists.slots_reaching(bar), [&](int slot) { return finalists.at(slot); });
    const bool is_crowded = __syncthreads_or(end > CandidatePool::crowded(k));
    first += count;
    if (first == length) return bar;
    if (is_crowded) bar = max(bar, pool.thin(k));
  }
}

/// Replaces the pool's groups with those of their elements that reach the bar, which it may raise.
template <class T>
__device__ void pool_members(const CandidatePool& pool, int* groups, const T* row, const Level& level, int k,
                             int direction, Candidate& bar) {
  constexpr int width = pack_width<T>;
  constexpr int packs = CandidatePool::items / width;
  if (pool.count() > max_groups_kept(k)) bar = max(bar, pool.thin(k));
  const std::int64_t bar_group_end = (std::int64_t{static_cast<unsigned>(position_in(bar))} + 1) * width
                                     << level.lane_bits;
  bar = candidate(key_in(bar), static_cast<int>(min(bar_group_end, std::int64_t{INT_MAX})));
  const int group_count = pool.count();
  for (int i = threadIdx.x; i < group_count; i += blockDim.x) groups[i] = position_in(pool[i]);
  __syncthreads();
  pool.resize(0);

  // A warp's packs lie together, so that the warps with none can skip a round.
  const int pack_count = group_count << level.lane_bits;
  const int round_packs = packs * blockDim.x;
  const int warp_first = threadIdx.x / warp_lanes * (packs * warp_lanes);
  const int in_group = static_cast<int>(threadIdx.x & ((1 << level.lane_bits) - 1)) * width - skew_of(row);
  const auto start_of = [&](int first, int i) {
    const int pack = first + warp_first + i * warp_lanes + threadIdx.x % warp_lanes;
    return pack < pack_count ? groups[pack >> level.lane_bits] * (width << level.lane_bits) + in_group : level.length;
  };
  const auto is_whole = [&](int start) { return start >= 0 && start <= level.length - width; };
  Pack<T> loaded[packs];
  const auto load = [&](int first) {
    if (first + warp_first >= pack_count) return;
#pragma unroll
    for (int i = 0; i < packs; ++i) {
      const int start = start_of(first, i);
      if (is_whole(start)) {
        loaded[i] = Pack<T>::load_aligned(row + start);
      } else if (start < level.length) {
        loaded[i] = Pack<T>::load_within(row, start, level.length);
      }
    }
  };
  load(0);
  __syncthreads();
  for (int first = 0;; first += round_packs) {
    int end = 0;
    if (first + warp_first < pack_count) {
      int keys[CandidatePool::items];
      int starts[packs];
      unsigned slots = 0;
#pragma unroll
      for (int i = 0; i < packs; ++i) {
        starts[i] = start_of(first, i);
        const int least = key_in(bar) + (starts[i] > position_in(bar) && key_in(bar) < INT_MAX);
#pragma unroll
        for (int slot = i * width; slot < (i + 1) * width; ++slot) {
          keys[slot] = key_of(loaded[i].get(slot % width), direction);
          if (keys[slot] >= least) slots |= 1U << slot;
        }
        if (is_whole(starts[i])) continue;
        const unsigned inside = (1U << max(min(level.length - starts[i], width), 0)) - (1U << max(-starts[i], 0));
        slots &= ~((((1U << width) - 1) ^ inside) << i * width);
      }
      load(first + round_packs);
      end = pool.add<CandidatePool::items>(
          slots, [&](int slot) { return candidate(keys[slot], starts[slot / width] + slot % width); });
    }
    const bool is_crowded = __syncthreads_or(end > CandidatePool::crowded(k));
    if (first + round_packs >= pack_count) return;
    if (is_crowded) bar = max(bar, pool.thin(k));
  }
}

extern __shared__ uint4 final_memory[];

template <class T>
__global__ __launch_bounds__(max_final_threads) void final_kernel(const __grid_constant__ Ranking ranking,
                                                                  const __grid_constant__ Bracket bracket) {
  const CandidatePool pool(final_memory);
  auto* groups = reinterpret_cast<int*>(&pool[CandidatePool::capacity(ranking.k, blockDim.x)]);
  const std::int64_t line = blockIdx.x;
  const Level& top = bracket.levels[bracket.top];
  grid_dependency_sync();
  Candidate bar = pool_finalists(pool, top.row<T>(line), top.length, ranking.k, ranking.direction);
#pragma unroll 1
  for (int number = bracket.top - 1; number >= 0; --number) {
    const Level& level = bracket.levels[number];
    pool_members(pool, groups, level.row<T>(line), level, ranking.k, ranking.direction, bar);
  }
  emit_best<T>(pool, ranking, ranking.piece(line, 0));
}

int final_bytes(int k, int threads) {
  return CandidatePool::bytes(k, threads) + max_groups_kept(k) * static_cast<int>(sizeof(int));
}

bool final_fits(int k, int threads) { return final_bytes(k, threads) <= shared_memory_limit(); }

int final_threads(const Ranking& ranking) {
  const int multiprocessors = Launcher::multiprocessors();
  const bool two_fit = 2 * final_bytes(ranking.k, max_final_threads / 2) <= shared_memory_limit();
  if (ranking.k >= 1024 && (ranking.lines <= multiprocessors || !two_fit)) return max_final_threads;
  return ranking.k <= 256 && ranking.lines > 2 * multiprocessors ? CandidatePool::min_threads : max_final_threads / 2;
}

/// The workspace must not depend on the input's address, so every row is taken to be skewed.
template <class T>
Bracket plan_bracket(const Ranking& ranking, const TournamentTuning& tuning, Arena& arena) {
  constexpr int width = pack_width<T>;
  const int k = ranking.k;
  const std::int64_t finalists = std::max<std::int64_t>(tuning.finalists, std::int64_t{tuning.finalists_per_k} * k) + 1;
  const int group_limit = power_of_two_for(std::max(least_group_limit, tuning.reread / k), warp_lanes * width);
  Bracket bracket{{{ranking.x, ranking.in.length, ranking.in.length, 0}}, 0};
  for (Level* level = bracket.levels; level->length > finalists; ++level, ++bracket.top) {
    // At this size, the finalists and the members of k groups are about as much work as each other.
    const auto balanced = static_cast<std::int64_t>(std::sqrt(level->length / k));
    const std::int64_t needed = ceil_div(std::int64_t{level->length}, finalists);
    const int group = std::max(width, power_of_two_for(std::max(balanced, needed), group_limit));
    const int winners = ceil_div(level->length + (bracket.top == 0 ? width - 1 : 0), group);
    if (winners < 2 * k) break;
    level->lane_bits = __builtin_ctz(group / width);
    const int pitch = ceil_div(winners, width) * width;
    level[1] = {arena.take<T>(ranking.lines * pitch), winners, pitch, 0};
  }
  return bracket;
}

}  // namespace

bool suits_tournament(const Ranking& ranking) {
  constexpr int room_for_padding = 1 << 16;
  return ranking.k <= max_tournament_k && ranking.in.length < INT_MAX - room_for_padding &&
         final_fits(ranking.k, CandidatePool::min_threads);
}

void queue_tournament(Launcher* launcher, const Ranking& ranking, const TournamentTuning& tuning, Arena& arena) {
  with_float_type(ranking.type, [&](auto zero) {
    using T = decltype(zero);
    const Bracket bracket = plan_bracket<T>(ranking, tuning, arena);
    if (launcher == nullptr) return;
    for (const Level* level = bracket.levels; level < bracket.levels + bracket.top; ++level) {
      const std::int64_t stretches = ceil_div(level[1].length << level->lane_bits, winners_packs * warp_lanes);
      launcher->launch(winners_kernel<T>, ceil_div(ranking.lines * stretches, winners_threads / warp_lanes),
                       winners_threads, level[0], level[1], ranking.lines, Divisor(stretches), ranking.direction,
                       level == bracket.levels && ranking.should_evict_first());
    }
    int threads = final_threads(ranking);
    while (!final_fits(ranking.k, threads)) threads /= 2;
    // Blocks that start early would crowd onto the first free multiprocessors, unless each asks for most of one.
    const int least_bytes = ranking.lines <= Launcher::multiprocessors() ? shared_memory_limit() * 9 / 16 : 0;
    launcher->launch_with_shared(final_kernel<T>, ranking.lines, threads,
                                 std::max(final_bytes(ranking.k, threads), least_bytes), ranking, bracket);
  });
}

}  // namespace assay::kernels
