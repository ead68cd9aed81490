#pragma once

// The [outer, length, inner] reduction. A policy says what is reduced:
//
//   State, identity()                      what a thread accumulates, in words of 4 bytes
//   setting(output)                        what an output's terms have in common
//   add(state, setting, value, position)   positions only ever rise within one state
//   combine(state, state)                  commutative
//   finish(output, state)
//   reads_more                             whether `add` reads something that should stay in the cache
//
// The order of additions depends on sizes and alignment alone, so results repeat.

#include <algorithm>

#include "kernels/common/arena.hpp"
#include "kernels/common/divisor.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/pack.cuh"
#include "kernels/tensor/tuning.hpp"

namespace assay::kernels {

struct ReductionShape {
  std::int64_t outer, length, inner;
  std::int64_t outer_stride = length * inner;
  std::int64_t axis_stride = inner;

  __host__ __device__ std::int64_t outputs() const { return outer * inner; }
  bool by_rows() const { return inner == 1 && axis_stride == 1; }
};

namespace reduction {

inline constexpr int threads = 256;
inline constexpr int loads_in_flight = reduction_tuning.loads_in_flight;

/// A long axis is cut into parts until there are enough blocks to even out the last wave.
inline std::int64_t max_parts(const ReductionShape& shape) {
  const std::int64_t block_outputs = std::clamp<std::int64_t>(shape.inner, 1, 128);
  const std::int64_t blocks = std::max<std::int64_t>(1, ceil_div(shape.outputs(), block_outputs));
  return std::max<std::int64_t>(1, std::min(reduction_tuning.blocks_wanted / blocks,
                                            shape.length * block_outputs / reduction_tuning.min_block_elements));
}

template <class State>
struct Plan {
  ReductionShape shape;
  std::int64_t part_length;
  Divisor parts;
  State* partials;  ///< [parts,outputs], or null if there is one part

  __device__ std::int64_t length_of(std::int64_t part) const {
    return min(part_length, shape.length - part * part_length);
  }

  template <class Policy>
  __device__ void deliver(const Policy& policy, std::int64_t part, std::int64_t output, State state) const {
    if (partials == nullptr) return policy.finish(output, state);
    partials[part * shape.outputs() + output] = state;
  }
};

/// Combines the rows of states [down,across] into the first.
template <class Policy, class State>
__device__ void fold_rows(State* states, int down, int across) {
  __syncthreads();
  for (; down > 1; down -= down / 2) {
    const int folded = (down - down / 2) * across;
    for (int i = threadIdx.x; i < down / 2 * across; i += threads)
      states[i] = Policy::combine(states[i], states[folded + i]);
    __syncthreads();
  }
}

template <class State>
__device__ State shuffle_state(State state, int distance) {
  using Word = std::conditional_t<sizeof(State) == 4, unsigned, unsigned long long>;
  return same_bits<State>(__shfl_xor_sync(whole_warp, same_bits<Word>(state), distance));
}

template <class T, class Policy, class State = typename Policy::State>
__device__ State reduce_run(const Policy& policy, std::int64_t output, const T* run, std::int64_t start,
                            std::int64_t length, int rank, int team) {
  constexpr int n = pack_width<T>;
  const auto setting = policy.setting(output);
  State state = Policy::identity();
  const int head = static_cast<int>(min(length, std::int64_t{(n - skew_of(run)) % n}));
  const int packs = static_cast<int>((length - head) / n);
#pragma unroll 1
  for (int i = rank; i < head; i += team) policy.add(state, setting, widen(run[i]), start + i);
  for (int first = rank; first < packs; first += loads_in_flight * team) {
    const auto add_batch = [&](bool whole) {
      Pack<T> loaded[loads_in_flight];
#pragma unroll
      for (int i = 0; i < loads_in_flight; ++i) {
        const T* address = run + head + std::int64_t{first + i * team} * n;
        if (whole || first + i * team < packs)
          loaded[i] = Policy::reads_more ? Pack<T>::stream_aligned(address) : Pack<T>::load_aligned(address);
      }
#pragma unroll
      for (int i = 0; i < loads_in_flight; ++i) {
        if (!whole && first + i * team >= packs) break;
        const std::int64_t position = start + head + std::int64_t{first + i * team} * n;
#pragma unroll
        for (int j = 0; j < n; ++j) policy.add(state, setting, loaded[i][j], position + j);
      }
    };
    first + (loads_in_flight - 1) * team < packs ? add_batch(true) : add_batch(false);
  }
#pragma unroll 1
  for (std::int64_t i = head + std::int64_t{packs} * n + rank; i < length; i += team)
    policy.add(state, setting, widen(run[i]), start + i);
  return state;
}

/// For a contiguous axis. A team of 2^team_bits threads takes one part of one row. With a state of two words, the
/// compiler would save registers by using each load before it issues the next, unless it is told how many it has.
template <class T, class Policy, class State = typename Policy::State>
__global__ __launch_bounds__(threads, sizeof(State) > 4 ? min_blocks_per_sm(5)
                                                        : 0) void rows_kernel(const T* x, Plan<State> plan,
                                                                              int team_bits, Policy policy) {
  __shared__ State warp_states[threads / warp_lanes];
  grid_dependency_sync();
  launch_dependent_grids();
  const int team = 1 << team_bits;
  const int rank = threadIdx.x & (team - 1);
  const auto [row, part] = plan.parts.divide((std::int64_t{blockIdx.x} * threads + threadIdx.x) >> team_bits);
  const bool active = row < plan.shape.outer;
  const std::int64_t start = part * plan.part_length;
  State state = Policy::identity();
  if (active)
    state = reduce_run(policy, row, x + row * plan.shape.outer_stride + start, start, plan.length_of(part), rank, team);
  for (int distance = min(team, warp_lanes) / 2; distance > 0; distance /= 2)
    state = Policy::combine(state, shuffle_state(state, distance));
  if (team > warp_lanes) {
    const int warp = threadIdx.x / warp_lanes;
    if (threadIdx.x % warp_lanes == 0) warp_states[warp] = state;
    __syncthreads();
    for (int i = 1; rank == 0 && i < team / warp_lanes; ++i) state = Policy::combine(state, warp_states[warp + i]);
  }
  if (active && rank == 0) plan.deliver(policy, part, row, state);
}

/// A block is `down` rows of `across` threads, each of which takes n adjacent outputs.
struct ColumnTiling {
  int down, across;
  Divisor tiles, row_units;
};

template <class T, int n, class Policy, class State = typename Policy::State>
__global__ __launch_bounds__(threads) void columns_kernel(const T* x, Plan<State> plan, ColumnTiling tiling,
                                                          Policy policy) {
  constexpr int loads = n == 1 ? 4 * loads_in_flight : loads_in_flight;
  __shared__ State shared[threads * n];
  grid_dependency_sync();
  launch_dependent_grids();
  const auto [part, tile] = tiling.tiles.divide(blockIdx.x);
  const int rank = threadIdx.x / tiling.across;
  const std::int64_t unit = tile * tiling.across + threadIdx.x % tiling.across;
  State states[n];
#pragma unroll
  for (State& state : states) state = Policy::identity();

  if (rank < tiling.down && unit * n < plan.shape.outputs()) {
    decltype(policy.setting(0)) settings[n];
#pragma unroll
    for (int j = 0; j < n; ++j) settings[j] = policy.setting(unit * n + j);
    const auto [slab, column] = tiling.row_units.divide(unit);
    const std::int64_t step = tiling.down * plan.shape.axis_stride;
    std::int64_t position = part * plan.part_length + rank;
    const T* next = x + slab * plan.shape.outer_stride + position * plan.shape.axis_stride + column * n;
    for (int left = static_cast<int>(plan.length_of(part)) - rank; left > 0; left -= loads * tiling.down) {
      const auto add_batch = [&](bool whole) {
        Pack<T, n> loaded[loads];
#pragma unroll
        for (int i = 0; i < loads; ++i, next += step) {
          if (whole || i * tiling.down < left) loaded[i] = Pack<T, n>::load_aligned(next);
        }
#pragma unroll
        for (int i = 0; i < loads; ++i, position += tiling.down) {
          if (!whole && i * tiling.down >= left) break;
#pragma unroll
          for (int j = 0; j < n; ++j) policy.add(states[j], settings[j], loaded[i][j], position);
        }
      };
      // Single elements can't afford a test each.
      n == 1 && left > (loads - 1) * tiling.down ? add_batch(true) : add_batch(false);
    }
  }

#pragma unroll
  for (int j = 0; j < n; ++j) shared[threadIdx.x * n + j] = states[j];
  fold_rows<Policy>(shared, tiling.down, tiling.across * n);
  for (int i = threadIdx.x; i < tiling.across * n; i += threads) {
    const std::int64_t output = tile * tiling.across * n + i;
    if (output < plan.shape.outputs()) plan.deliver(policy, part, output, shared[i]);
  }
}

template <class Ending, class State = typename Ending::State>
__global__ __launch_bounds__(threads) void partials_kernel(Plan<State> plan, int across, Ending ending) {
  __shared__ State shared[threads];
  grid_dependency_sync();
  const std::int64_t outputs = plan.shape.outputs();
  const std::int64_t output = std::int64_t{blockIdx.x} * across + threadIdx.x % across;
  const int parts = output < outputs ? static_cast<int>(plan.parts.value()) : 0;
  State state = Ending::identity();
#pragma unroll 8
  for (int part = threadIdx.x / across; part < parts; part += threads / across) {
    state = Ending::combine(state, plan.partials[part * outputs + output]);
  }
  shared[threadIdx.x] = state;
  fold_rows<Ending>(shared, threads / across, across);
  if (threadIdx.x < across && output < outputs) ending.finish(output, shared[threadIdx.x]);
}

inline constexpr int loads_each = reduction_tuning.loads_per_thread;
inline constexpr std::int64_t threads_wanted = reduction_tuning.threads_wanted;

/// How many threads share `loads`: few enough to keep each busy, unless that would leave the device idle.
inline int threads_sharing(std::int64_t loads, std::int64_t teams, int most) {
  return power_of_two_for(std::max(ceil_div(loads, loads_each), std::min(loads, threads_wanted / teams)), most);
}

template <class T, class Policy, class State>
void queue_rows(Launcher& launcher, const T* x, const Plan<State>& plan, const Policy& policy) {
  const std::int64_t teams = plan.shape.outer * plan.parts.value();
  const std::int64_t packs = std::min(plan.part_length, plan.shape.length) / pack_width<T>;
  const int team = std::max(threads_sharing(packs, teams, threads),
                            power_of_two_for(packs / loads_in_flight, 8));  // Whole cache lines
  launcher.launch(rows_kernel<T, Policy>, ceil_div(teams, threads / team), threads, x, plan, __builtin_ctz(team),
                  policy);
}

template <class T, int n, class Policy, class State>
void queue_columns(Launcher& launcher, const T* x, const Plan<State>& plan, const Policy& policy) {
  const std::int64_t row_units = plan.shape.inner / n;
  const std::int64_t units = plan.shape.outer * row_units;
  const std::int64_t adjacent = plan.shape.outer_stride < plan.shape.axis_stride ? units : row_units;
  const int max_down = threads / static_cast<int>(std::min<std::int64_t>(adjacent, warp_lanes));
  const std::int64_t rows = std::min(plan.part_length, plan.shape.length);
  const int down =
      std::min(max_down, threads_sharing(ceil_div(rows, n == 1 ? 4 : 2), units * plan.parts.value(), threads));
  int across = threads / down;
  if (row_units < across) across -= across % static_cast<int>(row_units);
  const std::int64_t tiles = ceil_div(units, across);
  launcher.launch(columns_kernel<T, n, Policy>, tiles * plan.parts.value(), threads, x, plan,
                  ColumnTiling{down, across, tiles, row_units}, policy);
}

}  // namespace reduction

/// The memory that a reduction of this shape needs.
template <class State>
State* take_partials(Arena& arena, const ReductionShape& shape) {
  const std::int64_t parts = reduction::max_parts(shape);
  return arena.take<State>(parts > 1 ? parts * shape.outputs() : 0);
}

/// `Policy` derives from `Policy::Ending`, which holds all but `setting` and `add`, so that policies share a last
/// kernel.
template <class T, class Policy>
void reduce(Launcher& launcher, const void* input, const ReductionShape& shape, typename Policy::State* partials,
            const Policy& policy) {
  using namespace reduction;
  using Ending = typename Policy::Ending;
  constexpr int n = pack_width<T>;
  if (shape.outputs() == 0) return;
  const T* x = static_cast<const T*>(input);
  const std::int64_t part_length =
      std::max<std::int64_t>(1, ceil_div(ceil_div(shape.length, max_parts(shape)), 32)) * 32;
  const std::int64_t parts = std::max<std::int64_t>(1, ceil_div(shape.length, part_length));
  const Plan<typename Policy::State> plan{shape, part_length, parts, parts > 1 ? partials : nullptr};
  if (shape.by_rows()) {
    queue_rows(launcher, x, plan, policy);
  } else if (skew_of(x) == 0 && (shape.inner | shape.axis_stride | shape.outer_stride) % n == 0) {
    queue_columns<T, n>(launcher, x, plan, policy);
  } else {
    queue_columns<T, 1>(launcher, x, plan, policy);
  }
  if (parts == 1) return;
  const int across =
      power_of_two_for(std::min(shape.outputs(), std::max<std::int64_t>(8, 2 * threads / parts)), threads);
  launcher.launch(partials_kernel<Ending>, ceil_div(shape.outputs(), across), threads, plan, across, Ending(policy));
}

}  // namespace assay::kernels
