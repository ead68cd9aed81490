#pragma once

// How a block walks one half of a sample's lattice.
//
// A thread owns one position and keeps its value in a register. A step needs only the neighbouring position's previous
// value, so a warp takes a chunk of steps on shuffles alone, then hands its last lane's values to the next warp, which
// runs one chunk behind. That costs one barrier per chunk instead of one per step. More positions than a block has
// threads are walked in strips, one after another, with the hand-over going through global memory.

#include "kernels/rna/lattice.cuh"

namespace assay::kernels::rna {

inline constexpr int chunk_steps = 16;
inline constexpr int max_strip_warps = 16;
inline constexpr int max_strip_threads = max_strip_warps * warp_lanes;

struct ChunkRange {
  int first;
  int end;

  __device__ bool contains(int chunk) const { return chunk >= first && chunk < end; }
};

/// A walk from one end of the lattice. Mirrored, the backward recursion is the forward one: step k and position j are
/// the band's step k and label count j when walking forward, and `steps - 1 - k` and `labels - j` when not.
struct Walk {
  Band band;
  bool forward;
  int steps;

  /// The two walks that meet in the middle.
  __device__ static Walk half(Band band, bool forward) {
    return {band, forward, forward ? band.steps / 2 : band.steps - band.steps / 2};
  }

  __device__ int band_step(int step) const { return forward ? step : band.steps - 1 - step; }
  __device__ int label_count(int position) const { return forward ? position : band.labels - position; }

  /// How many groups, of a warp's worth of positions, the walk reaches.
  __device__ int groups() const { return band.blanks() < 0 ? 0 : band.highest(steps) / warp_lanes + 1; }

  __device__ static int first_chunk(int group) { return max(0, group * warp_lanes - 1) / chunk_steps; }

  /// The chunks during which a group touches the band.
  __device__ ChunkRange chunks(int group) const {
    if (group < 0 || group >= groups()) return {0, 0};
    const int end_step = min(steps, (group + 1) * warp_lanes + band.blanks());
    return {first_chunk(group), ceil_div(end_step, chunk_steps)};
  }
};

/// Bit i is set when step i of the chunk lies in [first, end).
__device__ inline unsigned steps_within(int chunk, int first, int end) {
  const auto below = [chunk](int step) { return (1U << min(max(step - chunk * chunk_steps, 0), chunk_steps)) - 1; };
  return below(end) & ~below(first);
}

/// Runs `walker` over every chunk in the band: rising steps and positions if `Walker::ascending`, else falling.
/// A walker has a `Message` type and its `silence()`. `begin(group)` and `end(group)` frame each strip, `fetch(chunk)`
/// starts a chunk's loads, and `advance(chunk, more, inbox, outbox)` takes its steps, fetching the next if there is
/// more. `strip_edge` holds one message per step, and is used only when there is more than one strip.
template <class Walker>
__device__ void run_wavefront(const Walk& walk, Walker& walker, typename Walker::Message* strip_edge) {
  using Message = typename Walker::Message;
  constexpr int heading = Walker::ascending ? 1 : -1;
  __shared__ alignas(16) Message mail[max_strip_warps + 1][2][chunk_steps];

  const int lane = threadIdx.x % warp_lanes;
  // The shuffle tells the compiler that a warp branches as one, so that later shuffles need no check for divergence.
  const int rank = __shfl_sync(whole_warp, threadIdx.x / warp_lanes, 0);
  const int groups = walk.groups();
  for (int done = 0; done < groups; done += blockDim.x / warp_lanes) {
    const int warps = min(groups - done, static_cast<int>(blockDim.x) / warp_lanes);
    const int lead_group = Walker::ascending ? done : groups - 1 - done;
    const ChunkRange lead = walk.chunks(lead_group);
    const ChunkRange rear = walk.chunks(lead_group + heading * (warps - 1));
    const int stages = (Walker::ascending ? rear.end - lead.first : lead.end - rear.first) + warps - 1;

    const int group = rank < warps ? lead_group + heading * rank : -1;
    const ChunkRange own = walk.chunks(group);
    const ChunkRange upstream = walk.chunks(group - heading);
    const bool feeds_next_strip = rank == warps - 1 && done + warps < groups;
    if (group >= 0) walker.begin(group);
    if (own.first < own.end) walker.fetch(Walker::ascending ? own.first : own.end - 1);

    int chunk = (Walker::ascending ? lead.first : lead.end - 1) - heading * rank;
    for (int stage = 0; stage < stages; ++stage, chunk += heading) {
      if (own.contains(chunk)) {
        Message* inbox = mail[rank][chunk & 1];
        Message* outbox = mail[rank + 1][chunk & 1];
        const int edge_index = chunk * chunk_steps + lane;
        if (lane < chunk_steps && !upstream.contains(chunk)) {
          inbox[lane] = Walker::silence();
        } else if (lane < chunk_steps && rank == 0) {
          inbox[lane] = strip_edge[edge_index];
        }
        __syncwarp();
        walker.advance(chunk, own.contains(chunk + heading), inbox, outbox);
        __syncwarp();
        if (feeds_next_strip && lane < chunk_steps) strip_edge[edge_index] = outbox[lane];
      }
      __syncthreads();
    }
    if (group >= 0) walker.end(group);
  }
}

}  // namespace assay::kernels::rna
