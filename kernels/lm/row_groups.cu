#include <algorithm>

#include "kernels/common/math.cuh"
#include "kernels/lm/row_groups.cuh"

namespace assay::kernels {
namespace {

constexpr int threads = 256;

__host__ __device__ std::int64_t stripe_count(const SegmentLayer& layer) {
  return ceil_div(layer.outputs, stripe_columns);
}

/// Empty segments start past the last column, and so sort last.
__device__ SortedRow segment_of(const SegmentLayer& layer, int row) {
  const int first = layer.segments[2 * row];
  const int count = layer.segments[2 * row + 1];
  const bool fits = first >= 0 && count > 0 && count <= layer.width && first <= layer.outputs - count;
  return fits ? SortedRow{row, first, count} : SortedRow{row, static_cast<int>(layer.outputs), 0};
}

__global__ void keys_kernel(SegmentLayer layer, PairSort::Pairs pairs, int* tile_count) {
  grid_dependency_sync();
  const int row = blockIdx.x * threads + threadIdx.x;
  if (row == 0) *tile_count = 0;
  if (row >= layer.batch) return;
  pairs.keys[row] = segment_of(layer, row).first;
  pairs.values[row] = row;
}

__global__ void groups_kernel(SegmentLayer layer, PairSort::Pairs sorted, RowGroups groups) {
  grid_dependency_sync();
  launch_dependent_grids();
  const int i = blockIdx.x * threads + threadIdx.x;
  const auto first_from = [&](std::int64_t column) {
    return lower_bound(static_cast<int>(layer.batch), column, [&](int at) { return std::int64_t{sorted.keys[at]}; });
  };
  if (i < stripe_count(layer)) {
    const std::int64_t column = i * stripe_columns;
    groups.stripes[i] = {first_from(column - layer.width + 1), first_from(min(column + stripe_columns, layer.outputs))};
  }
  if (i >= layer.batch) return;
  const SortedRow mine = groups.rows[i] = segment_of(layer, sorted.values[i]);
  if ((i - first_from(mine.first)) % tile_rows != 0) return;
  groups.tiles[atomicAdd(groups.tile_count, 1)] = {i, min(i + tile_rows, first_from(mine.first + 1))};
}

}  // namespace

RowGrouper::RowGrouper(const SegmentLayer& layer, Arena& arena)
    : layer_(layer),
      sorter_(PairSort::up_to(arena, static_cast<int>(layer.batch), layer.outputs)),
      groups_{.rows = arena.take<SortedRow>(layer.batch),
              .tiles = arena.take<RowRange>(layer.batch),
              .tile_count = arena.take<int>(1),
              .stripes = arena.take<RowRange>(stripe_count(layer)),
              .chunk_sums = arena.take<float>(chunk_sum_count(layer))} {}

RowGroups RowGrouper::queue(Launcher& launcher) const {
  launcher.launch(keys_kernel, layer_.batch / threads + 1, threads, layer_, sorter_.input(), groups_.tile_count);
  launcher.launch(groups_kernel, ceil_div(std::max(layer_.batch, stripe_count(layer_)), threads), threads, layer_,
                  sorter_.queue(launcher), groups_);
  return groups_;
}

}  // namespace assay::kernels
