// The first of each of a few rows, in one launch: a cluster's blocks each search a share, and one collects.

#include "kernels/common/hopper.cuh"
#include "kernels/select/row_keys.cuh"

namespace assay::kernels {
namespace {

constexpr int max_threads = 1024;
constexpr int least_warps = 8;  ///< In a block that shares its row
constexpr int packs_in_flight = 4;

[[maybe_unused]] __device__ Candidate best_of_lanes(Candidate mine) {
  const int key = max_lanes(key_in(mine));
  return candidate(key, ~max_lanes(key_in(mine) == key ? ~position_in(mine) : INT_MIN));
}

template <class T>
__global__ __launch_bounds__(max_threads) void first_kernel([[maybe_unused]] const __grid_constant__ Ranking ranking,
                                                            [[maybe_unused]] int cluster_bits,
                                                            [[maybe_unused]] bool evicts_first) {
#if __CUDA_ARCH__ >= 900
  using Stretch = RowStretch<T, packs_in_flight * pack_width<T>>;
  __shared__ Candidate of_warps[warp_lanes];
  __shared__ hopper::ClusterMail<ulonglong2> mail;
  mail.open();
  const int blocks = 1 << cluster_bits;
  const int rank = blockIdx.x & (blocks - 1);
  const int warps = blockDim.x / warp_lanes;
  const int lane = threadIdx.x % warp_lanes;
  const int length = ranking.in.length;
  const Ranking::Piece piece = ranking.piece(blockIdx.x >> cluster_bits, 0);
  const T* row = static_cast<const T*>(ranking.x) + piece.line * length;
  grid_dependency_sync();

  int best_key = no_key;
  int best_offset = 0;
  for (int start = (rank * warps + threadIdx.x / warp_lanes) * Stretch::length - skew_of(row); start < length;
       start += blocks * warps * Stretch::length) {
    Stretch stretch;
    int keys[packs_in_flight * pack_width<T>];
    stretch.load(row, start, length, CachePolicy(evicts_first));
    stretch.to_keys(start, length, ranking.direction, keys);
    const int top = largest(keys);
    if (top <= best_key) continue;
    best_key = top;
    int offset = 0;
#pragma unroll
    for (int slot = packs_in_flight * pack_width<T> - 1; slot > 0; --slot)
      offset = keys[slot] == top ? Stretch::slot_offset(slot) : offset;
    best_offset = start + (keys[0] == top ? 0 : offset);
  }
  Candidate best = best_of_lanes(candidate(best_key, best_offset + Stretch::lane_offset()));
  if (lane == 0) of_warps[threadIdx.x / warp_lanes] = best;
  __syncthreads();
  mail.await_opening();
  if (threadIdx.x >= warp_lanes) return;
  best = best_of_lanes(of_warps[min(lane, warps - 1)]);
  if (blocks > 1) {
    mail.send_to_all({best, 0}, rank, blocks);
    best = best_of_lanes(mail.receive()[min(lane, blocks - 1)].x);
  }
  if (rank > 0 || lane > 0) return;
  const int position = position_in(best);
  Emitter<T>(ranking, piece)(0, value_at(Line<const T>{row, 1}, position, key_in(best), ranking.direction), position);
#endif
}

}  // namespace

bool has_clusters() { return CompiledKernel::of(first_kernel<float>).is_hoppers; }

void queue_cluster_maximum(Launcher& launcher, const Ranking& ranking) {
  with_float_type(ranking.type, [&](auto zero) {
    using T = decltype(zero);
    const int warps = ceil_div(ranking.in.length + pack_width<T> - 1, packs_in_flight * pack_width<T> * warp_lanes);
    const std::int64_t blocks_wanted = ceil_div(std::int64_t{Launcher::multiprocessors()}, ranking.lines);
    int blocks = power_of_two_for(std::min<std::int64_t>(blocks_wanted, warps / least_warps), max_cluster_blocks);
    const auto threads = [&] { return std::min(ceil_div(warps, blocks) * warp_lanes, max_threads); };
    while (blocks > 1 && max_active_clusters(first_kernel<T>, blocks, threads(), 0) < ranking.lines) blocks /= 2;
    launcher.launch_in_clusters(first_kernel<T>, ranking.lines * blocks, threads(), 0, blocks, ranking,
                                __builtin_ctz(blocks), ranking.should_evict_first());
  });
}

}  // namespace assay::kernels
