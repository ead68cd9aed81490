// Lists cells, so that the products have no rows for padding.

#include "kernels/joint/stages.cuh"

namespace assay::kernels::joint {
namespace {

constexpr int threads = 256;
constexpr int scan_threads = 1024;

/// Without `d_arcs`, every cell of the band is wanted.
struct Wanted {
  const Arcs<float>* d_arcs = nullptr;
  const float* d_costs = nullptr;
  Scales* scales = nullptr;

  __device__ bool includes(const rna::Place& place) const {
    if (!place.in_band || d_arcs == nullptr) return place.in_band;
    const Arcs<float> d_arc = d_arcs[place.arcs];
    return -(d_arc.blank + d_arc.label) >= joint_least_posterior;
  }
};

/// A warp's frame.
struct Frame {
  int number, sample, t;
  int lane = threadIdx.x % warp_lanes;

  __device__ explicit Frame(const Lattice& lattice)
      : number(blockIdx.x * (threads / warp_lanes) + threadIdx.x / warp_lanes),
        sample(number / lattice.max_frames),
        t(number % lattice.max_frames) {}
};

__global__ void ranges_kernel(Lattice lattice, Wanted wanted, CellList list) {
  grid_dependency_sync();
  const Frame frame(lattice);
  if (frame.sample >= lattice.batch) return;
  const float d_cost = wanted.d_costs != nullptr ? wanted.d_costs[frame.sample] : 1;
  int first = INT_MAX;
  int last = -1;
  for (int u = frame.lane; u < lattice.positions && d_cost != 0; u += warp_lanes) {
    if (!wanted.includes(lattice.place({frame.sample, frame.t, u}))) continue;
    first = min(first, u);
    last = u;
  }
  first = -max_lanes(-first);
  last = max_lanes(last);
  if (frame.lane > 0) return;
  list.frames[frame.number] = last < 0 ? FrameCells{} : FrameCells{0, first, last - first + 1};
  if (wanted.scales != nullptr && frame.t == 0 && last >= 0) Scales::raise(wanted.scales->max_d_cost, d_cost);
}

/// One block.
__global__ __launch_bounds__(scan_threads) void starts_kernel(CellList list, int frames) {
  __shared__ int warp_totals[warp_lanes];
  grid_dependency_sync();
  const int each = ceil_div(frames, scan_threads);
  const int begin = threadIdx.x * each;
  const int end = min(begin + each, frames);
  int count = 0;
  for (int i = begin; i < end; ++i) count += list.frames[i].count;
  int start = sum_before_in_block(count, warp_totals);
  if (threadIdx.x == scan_threads - 1) *list.count = start + count;
  for (int i = begin; i < end; ++i) {
    list.frames[i].start = start;
    start += list.frames[i].count;
  }
}

__global__ void cells_kernel(Lattice lattice, CellList list) {
  grid_dependency_sync();
  const Frame frame(lattice);
  if (frame.sample >= lattice.batch) return;
  const FrameCells own = list.frames[frame.number];
  for (int i = frame.lane; i < own.count; i += warp_lanes)
    list.cells[own.start + i] = {{frame.sample, frame.t, own.first_u + i},
                                 lattice.label(frame.sample, own.first_u + i)};
}

void list_cells(const Lattice& lattice, const Wanted& wanted, const CellList& list, Launcher& launcher) {
  const int frames = lattice.batch * lattice.max_frames;
  const int blocks = ceil_div(frames, threads / warp_lanes);
  launcher.launch(ranges_kernel, blocks, threads, lattice, wanted, list);
  launcher.launch(starts_kernel, 1, scan_threads, list, frames);
  launcher.launch(cells_kernel, blocks, threads, lattice, list);
}

}  // namespace

void list_band(const Lattice& lattice, const CellList& list, Launcher& launcher) {
  list_cells(lattice, {}, list, launcher);
}

void list_visited(const Lattice& lattice, const Arcs<float>* d_arcs, const float* d_costs, const CellList& list,
                  Scales* scales, Launcher& launcher) {
  list_cells(lattice, {d_arcs, d_costs, scales}, list, launcher);
}

}  // namespace assay::kernels::joint
