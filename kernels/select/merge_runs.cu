// Stable merging along merge paths (Odeh et al., 2012): each block, then each thread, finds where its share of the
// output starts in both runs.

#include <algorithm>

#include "kernels/common/access.cuh"
#include "kernels/select/ranking.cuh"

namespace assay::kernels {
namespace {

constexpr int threads = 256;
constexpr int items = 11;  // Odd, so that threads' shares start in different banks
constexpr int tile_length = threads * items;
constexpr int prefetched_each = 16;

/// How many of the first `outputs` come from the left run. The warp probes 32 places at a time.
template <class T>
__device__ int left_share(const T* left, int left_length, int right_length, int outputs, int direction) {
  const T* right = left + left_length;
  int low = max(0, outputs - right_length);
  int high = min(outputs, left_length);
  while (low < high) {
    const int step = (high - low - 1) / warp_lanes + 1;
    const std::int64_t probe = low + std::int64_t{threadIdx.x % warp_lanes} * step;
    const bool taken = probe < high && key_of(left[probe], direction) >= key_of(right[outputs - 1 - probe], direction);
    const int count = __popc(__ballot_sync(whole_warp, taken));
    high = static_cast<int>(min(std::int64_t{high}, low + std::int64_t{count} * step));
    if (count > 0) low += (count - 1) * step + 1;
  }
  return low;
}

template <class T>
__global__ __launch_bounds__(threads, min_blocks_per_sm(6)) void merge_kernel(Ranking ranking, int run_length,
                                                                              Divisor pair_tiles, Divisor pairs) {
  __shared__ int keys[tile_length + 1];
  __shared__ short order[tile_length];
  __shared__ int shares[2];
  launch_dependent_grids();
  grid_dependency_sync();
  const auto [line_pair, tile] = pair_tiles.divide(blockIdx.x);
  const auto [line, pair] = pairs.divide(line_pair);
  const int pair_start = static_cast<int>(2 * pair * run_length);
  const int left_length = min(run_length, ranking.in.length - pair_start);
  const int right_length = min(run_length, ranking.in.length - pair_start - left_length);
  const int first = static_cast<int>(tile) * tile_length;
  const int length = min(tile_length, min(left_length + right_length, ranking.k) - first);
  if (length <= 0) return;
  const T* x = static_cast<const T*>(ranking.x) + line * ranking.in.length + pair_start;
  const int* payload = ranking.payload + line * ranking.in.length + pair_start;

  if (const int warp = threadIdx.x / warp_lanes; warp < 2) {
    const int share = left_share(x, left_length, right_length, first + warp * length, ranking.direction);
    if (threadIdx.x % warp_lanes == 0) shares[warp] = share;
  }
  __syncthreads();
  const int lefts = shares[1] - shares[0];
  const int right_offset = left_length + first - shares[0] - lefts;
  const auto source = [=, left_offset = shares[0]](int place) {
    return place + (place < lefts ? left_offset : right_offset);
  };
  const auto place_of = [=](int item) { return min(item * threads + static_cast<int>(threadIdx.x), length - 1); };
  T values[items];
#pragma unroll
  for (int i = 0; i < items; ++i) values[i] = x[source(place_of(i))];
  if (const int place = threadIdx.x * prefetched_each; place < length) prefetch(payload + source(place));
#pragma unroll
  for (int i = 0; i < items; ++i) keys[i * threads + threadIdx.x] = key_of(values[i], ranking.direction);
  __syncthreads();

  const int mine = min(static_cast<int>(threadIdx.x) * items, length);
  int left = max(0, mine - (length - lefts));
  for (int high = min(mine, lefts); left < high;) {
    const int middle = (left + high) / 2;
    if (keys[middle] >= keys[lefts + mine - 1 - middle]) {
      left = middle + 1;
    } else {
      high = middle;
    }
  }
  int right = lefts + mine - left;
  int left_key = keys[left];
  int right_key = keys[right];
#pragma unroll
  for (int i = 0; i < items; ++i) {
    const bool from_left = right >= length || (left < lefts && left_key >= right_key);
    const int taken = from_left ? left++ : right++;
    order[threadIdx.x * items + i] = static_cast<short>(taken);
    (from_left ? left_key : right_key) = keys[min(taken + 1, tile_length)];
  }
  __syncthreads();

  // From the caches, since keeping them in shared memory would leave room for fewer blocks.
  int payloads[items];
#pragma unroll
  for (int i = 0; i < items; ++i) {
    values[i] = x[source(order[place_of(i)])];
    payloads[i] = payload[source(order[place_of(i)])];
  }
  const Line<T> out_values = ranking.out.line(static_cast<T*>(ranking.values), line);
  const IndexLine out_indices(ranking, line);
  const std::int64_t start = (std::int64_t{pair_start + first} + threadIdx.x) * out_values.stride;
#pragma unroll
  for (int i = 0; i < items; ++i) {
    if (i * threads + threadIdx.x >= length) break;
    out_values.start[start + i * threads * out_values.stride] = values[i];
    out_indices.store(start + i * threads * out_values.stride, payloads[i]);
  }
}

}  // namespace

void queue_merge_runs(Launcher& launcher, const Ranking& ranking, int run_length) {
  const std::int64_t pair_length = 2 * std::int64_t{run_length};
  const std::int64_t pairs = ceil_div(std::int64_t{ranking.in.length}, pair_length);
  const std::int64_t pair_tiles = ceil_div(std::min<std::int64_t>(pair_length, ranking.k), tile_length);
  with_float_type(ranking.type, [&](auto zero) {
    launcher.launch(merge_kernel<decltype(zero)>, ranking.lines * pairs * pair_tiles, threads, ranking, run_length,
                    Divisor(pair_tiles), Divisor(pairs));
  });
}

}  // namespace assay::kernels
