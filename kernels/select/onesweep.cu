// A radix sort of one long line by the whole card, which reads and writes it once for each digit (Adinets and Merrill,
// 2022). The first pass makes the keys and positions, and the last turns them into results.

#include <cuda/atomic>

#include "kernels/select/radix_digits.cuh"
#include "kernels/select/row_keys.cuh"

namespace assay::kernels {
namespace {

constexpr int max_passes = 4;
constexpr int counting_threads = max_passes * digits;
constexpr int threads = digits;
constexpr int warps = threads / warp_lanes;
constexpr int items = 16;
constexpr int tile_length = threads * items;

/// A tile tells later ones how many it has of each digit, and then where those end in the output.
constexpr unsigned is_count = 1U << 30;
constexpr unsigned is_end = 2U << 30;

struct Sweep {
  Ranking ranking;
  std::int64_t line;
  int tiles;
  int* totals;        ///< [pass,digit], then each pass's next tile
  unsigned* notices;  ///< [pass,tile,digit]
  uint2* sides[2];    ///< Keys with their positions

  template <class T>
  __device__ const T* row() const {
    return static_cast<const T*>(ranking.x) + line * ranking.in.length;
  }
};

__global__ void clear_kernel(int* totals, int count) {
  launch_dependent_grids();
  grid_dependency_sync();
  for (int i = threadIdx.x; i < count; i += blockDim.x) totals[i] = 0;
}

template <class T>
__global__ __launch_bounds__(counting_threads) void totals_kernel(Sweep sweep) {
  constexpr int passes = sizeof(T);
  constexpr int each = 4 * pack_width<T>;
  using Stretch = RowStretch<T, each>;
  __shared__ int totals[max_passes * digits];
  totals[threadIdx.x] = 0;
  __syncthreads();
  grid_dependency_sync();
  const int first = blockIdx.x * counting_threads + threadIdx.x;
  const int step = gridDim.x * counting_threads;
  for (int i = first; i < passes * sweep.tiles * (digits / 4); i += step)
    reinterpret_cast<uint4*>(sweep.notices)[i] = {};

  const T* row = sweep.row<T>();
  const int length = sweep.ranking.in.length;
  for (int start = first / warp_lanes * Stretch::length - skew_of(row); start < length; start += step * each) {
    Stretch stretch;
    int keys[each];
    stretch.load(row, start, length);
    stretch.to_keys(start, length, sweep.ranking.direction, keys);
#pragma unroll
    for (const int key : keys) {
#pragma unroll
      for (int pass = 0; pass < passes;
           ++pass)  // What lies outside the row has the last digit, whose total isn't needed
        atomicAdd(&totals[pass * digits + (ascending(key) >> (32 - (passes - pass) * digit_bits)) % digits], 1);
    }
  }
  launch_dependent_grids();
  __syncthreads();
  if (totals[threadIdx.x] != 0) atomicAdd(sweep.totals + threadIdx.x, totals[threadIdx.x]);
}

using Notice = cuda::atomic_ref<unsigned, cuda::thread_scope_device>;

/// Where the tiles before this one end, for one digit. Their blocks have all started, so the wait is bounded.
__device__ int look_back(unsigned* notices, int tile) {
  constexpr int together = 8;
  for (int sum = 0;;) {
    unsigned seen[together];
#pragma unroll
    for (int i = 0; i < together; ++i)
      seen[i] = Notice(notices[max(tile - 1 - i, 0) * digits]).load(cuda::memory_order_relaxed);
#pragma unroll
    for (const unsigned notice : seen) {
      if (notice == 0) break;
      sum += notice % is_count;
      if (notice >= is_end) return sum;
      --tile;
    }
  }
}

/// `In` and `Out` are the element's type in the first and the last pass, and otherwise void.
template <class In, class Out>
__global__ __launch_bounds__(threads, min_blocks_per_sm(4)) void pass_kernel(const __grid_constant__ Sweep sweep,
                                                                             int pass, int shift) {
  __shared__ int counters[warps][digits];
  __shared__ int warp_totals[2][warps];
  __shared__ int displacements[digits];
  __shared__ uint2 staged[tile_length];
  __shared__ int taken_tile;
  const int warp = threadIdx.x / warp_lanes;
  const int digit = threadIdx.x;
  const Ranking& ranking = sweep.ranking;
  for (int i = threadIdx.x % warp_lanes; i < digits; i += warp_lanes) counters[warp][i] = 0;
  launch_dependent_grids();
  grid_dependency_sync();
  if (threadIdx.x == 0) taken_tile = atomicAdd(sweep.totals + max_passes * digits + pass, 1);
  __syncthreads();
  const int tile = taken_tile;
  const int first = tile * tile_length + warp * (items * warp_lanes) + threadIdx.x % warp_lanes;
  const int room = ranking.in.length - first;

  uint2 pairs[items];
  if constexpr (std::is_void_v<In>) {
    const uint2* source = sweep.sides[(pass + 1) % 2] + first;
#pragma unroll
    for (int i = 0; i < items; ++i) pairs[i] = i * warp_lanes < room ? __ldcg(source + i * warp_lanes) : uint2{~0U, 0};
  } else {
    const In* source = sweep.row<In>() + first;
    In values[items];
#pragma unroll
    for (int i = 0; i < items; ++i) values[i] = i * warp_lanes < room ? source[i * warp_lanes] : In();
#pragma unroll
    for (int i = 0; i < items; ++i) {
      const int key = i * warp_lanes < room ? key_of(values[i], ranking.direction) : no_key;
      pairs[i] = {ascending(key), static_cast<unsigned>(first + i * warp_lanes)};
    }
  }
  const auto digit_of = [&](uint2 pair) { return (pair.x >> shift) % digits; };
#pragma unroll
  for (uint2& pair : pairs) {
    atomicAdd(&counters[warp][digit_of(pair)], 1);
    asm volatile("" : "+r"(pair.x));  // Or the compiler keeps each counter's address in a register
  }
  __syncthreads();

  unsigned* notices = sweep.notices + std::int64_t{pass} * sweep.tiles * digits + digit;
  Notice own(notices[tile * digits]);
  int count = 0;
#pragma unroll
  for (int i = 0; i < warps; ++i) count += counters[i][digit];
  if (tile > 0) own.store(is_count + count, cuda::memory_order_relaxed);
  const int start = sum_before_in_block(count, warp_totals[0]);
  int before = 0;
  if (tile == 0) {
    before = sum_before_in_block(digit + 1 < digits ? sweep.totals[pass * digits + digit] : 0, warp_totals[1]);
    own.store(is_end + before + count, cuda::memory_order_relaxed);
  }
#pragma unroll
  for (int i = 0, next = start; i < warps; ++i) {
    const int size = counters[i][digit];
    counters[i][digit] = next;
    next += size;
  }
  __syncthreads();
#pragma unroll
  for (const uint2 pair : pairs) staged[take_place(pair.x, shift, &counters[warp][digit_of(pair)])] = pair;

  if (tile > 0) {
    before = look_back(notices, tile);
    own.store(is_end + before + count, cuda::memory_order_relaxed);
  }
  displacements[digit] = before - start;
  __syncthreads();

  const int held = ranking.in.length - tile * tile_length - threadIdx.x;
  const auto for_pairs = [&](auto write) {
#pragma unroll
    for (int i = 0; i < tile_length; i += threads) {
      const uint2 pair = staged[i + threadIdx.x];
      if (i < held) write(displacements[digit_of(pair)] + i + static_cast<int>(threadIdx.x), pair);
    }
  };
  if constexpr (std::is_void_v<Out>) {
    for_pairs([target = sweep.sides[pass % 2]](int place, uint2 pair) { target[place] = pair; });
  } else {
    const Emitter<Out> emitter(ranking, ranking.piece(sweep.line, 0));
    const Line<const Out> input{sweep.row<Out>(), 1};
    for_pairs([&](int rank, uint2 pair) {
      if (rank < ranking.k) emitter(rank, value_at(input, pair.y, pair.x ^ INT_MAX, ranking.direction), pair.y);
    });
  }
}

}  // namespace

void queue_onesweep(Launcher* launcher, const Ranking& ranking, Arena& arena) {
  constexpr int total_count = max_passes * (digits + 1);
  const int length = ranking.in.length;
  const int passes = element_bytes(ranking.type);
  const int tiles = ceil_div(length, tile_length);
  Sweep sweep{ranking,
              0,
              tiles,
              arena.take<int>(total_count),
              arena.take<unsigned>(std::int64_t{passes} * tiles * digits),
              {arena.take<uint2>(length), arena.take<uint2>(passes > 2 ? length : 0)}};
  for (; launcher != nullptr && sweep.line < ranking.lines; ++sweep.line) {
    launcher->launch(clear_kernel, 1, counting_threads, sweep.totals, total_count);
    with_float_type(ranking.type, [&](auto zero) {
      using T = decltype(zero);
      const int blocks_wanted = ceil_div(length, counting_threads * 4 * pack_width<T>);
      launcher->launch(totals_kernel<T>, std::min(blocks_wanted, 2 * Launcher::multiprocessors()), counting_threads,
                       sweep);
      for (int pass = 0; pass < passes; ++pass) {
        const auto kernel = pass == 0            ? pass_kernel<T, void>
                            : pass + 1 == passes ? pass_kernel<void, T>
                                                 : pass_kernel<void, void>;
        launcher->launch(kernel, tiles, threads, sweep, pass, 32 - (passes - pass) * digit_bits);
      }
    });
  }
}

}  // namespace assay::kernels
