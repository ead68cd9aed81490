// The two products that read a class's weights, once for a whole tile of rows. A thread owns one column of the result,
// and takes the sum in steps of 32 weights, which it loads before it uses any.

#include <algorithm>

#include "kernels/common/pack.cuh"
#include "kernels/lm/row_groups.cuh"

namespace assay::kernels {
namespace {

constexpr int warps = 2;
constexpr int threads = warps * warp_lanes;
constexpr int step = warp_lanes;

/// result [batch,result_columns] = left [batch,left_columns] times the weights, or their transpose.
struct TileProduct {
  const void* left;
  const void* weight;
  const void* bias;
  void* result;
  int left_columns, result_columns;
  std::int64_t outputs;
};

/// One element of the transposed product, from its own row's columns alone.
template <class T>
__device__ __noinline__ float sum_within_segment(const T* left, const T* weights, int count) {
  float sum = 0;
  for (int i = 0; i < count; ++i) sum = fmaf(widen(left[i]), widen(weights[i]), sum);
  return sum;
}

template <class T, bool transposed>
__device__ void multiply_tile(const TileProduct& product, const SortedRow* rows, int first_column) {
  __shared__ alignas(16) float lefts[warps][step][tile_rows + 4];
  __shared__ float turned[transposed ? warps : 1][transposed ? warp_lanes : 1][step + 1];
  const int warp = threadIdx.x / warp_lanes;
  const int lane = threadIdx.x % warp_lanes;
  const int column = first_column + lane;
  const int count = max_lanes(rows[lane % tile_rows].count);
  const int depth = transposed ? count : first_column < count ? product.left_columns : 0;
  const T* weight = static_cast<const T*>(product.weight) + rows[0].first;
  float sums[tile_rows] = {};

  for (int done = 0; done < depth; done += step) {
    // Lanes run along the weights' rows in both cases.
    const int weight_rows = transposed ? product.result_columns - first_column : depth - done;
    const int weight_column = transposed ? done + lane : column;
    const T* next = weight + (transposed ? first_column : done) * product.outputs + weight_column;
    T loaded[step];
    T left[tile_rows];
#pragma unroll
    for (int i = 0; i < step; ++i, next += product.outputs)
      loaded[i] = i < weight_rows && weight_column < count ? *next : T();
#pragma unroll
    for (int r = 0; r < tile_rows; ++r) {
      const bool inside = rows[r].row >= 0 && done + lane < (transposed ? rows[r].count : depth);
      left[r] =
          inside ? static_cast<const T*>(product.left)[std::int64_t{rows[r].row} * product.left_columns + done + lane]
                 : T();
    }
    __syncwarp();
#pragma unroll
    for (int r = 0; r < tile_rows; r += 4) {
      *reinterpret_cast<float4*>(&lefts[warp][lane][r]) = {widen(left[r]), widen(left[r + 1]), widen(left[r + 2]),
                                                           widen(left[r + 3])};
    }
    if constexpr (transposed) {
#pragma unroll
      for (int i = 0; i < step; ++i) turned[warp][i][lane] = widen(loaded[i]);
    }
    __syncwarp();
#pragma unroll
    for (int i = 0; i < step; ++i) {
      float mine = widen(loaded[i]);
      if constexpr (transposed) mine = turned[warp][lane][i];
#pragma unroll
      for (int r = 0; r < tile_rows; r += 4) {
        const auto four = Pack<float>::load_aligned(&lefts[warp][i][r]);
#pragma unroll
        for (int j = 0; j < 4; ++j) sums[r + j] = fmaf(four[j], mine, sums[r + j]);
      }
    }
  }

  if (column >= product.result_columns) return;
  const float bias = product.bias != nullptr && column < count
                         ? widen(static_cast<const T*>(product.bias)[rows[0].first + column])
                         : 0;
#pragma unroll
  for (int r = 0; r < tile_rows; ++r) {
    if (rows[r].row < 0) break;
    // A short row was padded with zeros, which a NaN among the weights of a longer one doesn't leave at 0.
    if (transposed && isnan(sums[r]) && rows[r].count < count) {
      sums[r] =
          sum_within_segment(static_cast<const T*>(product.left) + std::int64_t{rows[r].row} * product.left_columns,
                             weight + column * product.outputs, rows[r].count);
    }
    static_cast<T*>(product.result)[std::int64_t{rows[r].row} * product.result_columns + column] =
        transposed || column < rows[r].count ? sums[r] + bias : 0;
  }
}

/// Only the device knows how many tiles there are, so warps go through them in turns.
template <class T, bool transposed>
__global__ __launch_bounds__(threads, min_blocks_per_sm(10)) void products_kernel(TileProduct product,
                                                                                  RowGroups groups) {
  __shared__ SortedRow rows[warps][tile_rows];
  grid_dependency_sync();
  const int warp = threadIdx.x / warp_lanes;
  const int lane = threadIdx.x % warp_lanes;
  const int bands = ceil_div(product.result_columns, warp_lanes);
  const std::int64_t items = std::int64_t{*groups.tile_count} * bands;
  for (std::int64_t item = blockIdx.x * warps + warp; item < items; item += gridDim.x * warps) {
    const RowRange tile = groups.tiles[item / bands];
    __syncwarp();
    if (lane < tile_rows)
      rows[warp][lane] = lane < tile.end - tile.begin ? groups.rows[tile.begin + lane] : SortedRow{-1, 0, 0};
    __syncwarp();
    multiply_tile<T, transposed>(product, rows[warp], static_cast<int>(item % bands) * warp_lanes);
  }
}

template <bool transposed>
void queue_products(Launcher& launcher, const SegmentLayer& layer, const TileProduct& product,
                    const RowGroups& groups) {
  const std::int64_t max_blocks = ceil_div(layer.batch * ceil_div(product.result_columns, warp_lanes), warps);
  with_float_type(layer.type, [&](auto zero) {
    launcher.launch(products_kernel<decltype(zero), transposed>,
                    std::min<std::int64_t>(max_blocks, 32 * launcher.multiprocessors()), threads, product, groups);
  });
}

}  // namespace

void queue_segment_outputs(Launcher& launcher, const SegmentLinearArgs& args, const RowGroups& groups) {
  queue_products<false>(launcher, args,
                        {.left = args.x,
                         .weight = args.weight,
                         .bias = args.bias,
                         .result = args.y,
                         .left_columns = static_cast<int>(args.inputs),
                         .result_columns = static_cast<int>(args.width),
                         .outputs = args.outputs},
                        groups);
}

void queue_segment_input_gradient(Launcher& launcher, const SegmentLinearArgs& args, const RowGroups& groups) {
  queue_products<true>(launcher, args,
                       {.left = args.d_y,
                        .weight = args.weight,
                        .bias = nullptr,
                        .result = args.d_x,
                        .left_columns = static_cast<int>(args.width),
                        .result_columns = static_cast<int>(args.inputs),
                        .outputs = args.outputs},
                       groups);
}

}  // namespace assay::kernels
