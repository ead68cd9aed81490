// The weights' gradient, or their update. A block owns a stripe of columns over some inputs, and goes through the rows
// that reach it in their sorted order. So each weight is written once, and results repeat. So that a frequent class
// doesn't hold the rest up, whole chunks of rows that reach one stripe are summed beforehand, by blocks of their own.

#include <algorithm>

#include "kernels/common/divisor.cuh"
#include "kernels/common/pack.cuh"
#include "kernels/lm/row_groups.cuh"

namespace assay::kernels {
namespace {

constexpr int threads = 256;
constexpr int inputs_each = 32;
constexpr int block_inputs = threads / stripe_columns * inputs_each;

/// Stands for the grad of a column outside a row's segment, which must be skipped: 0 times a NaN in x isn't 0.
constexpr float outside = -0.0F;

/// Up to a warp's worth of rows: their x within the block's inputs, and their grad within its stripe.
struct Staged {
  alignas(16) float x[warp_lanes][block_inputs];
  float grad[warp_lanes][stripe_columns];
  unsigned reached[stripe_columns / warp_lanes];
};

/// Returns whether all of the staged x is finite.
template <class T>
__device__ bool stage_rows(const SegmentUpdateArgs& args, SortedRow mine, unsigned reaching, int first_input,
                           int first_column, Staged& staged) {
  constexpr int rows_each = warp_lanes / (threads / warp_lanes);
  const int lane = threadIdx.x % warp_lanes;
  T x[rows_each][block_inputs / warp_lanes];
  T grad[rows_each][stripe_columns / warp_lanes];
  unsigned reached[stripe_columns / warp_lanes] = {};
  unsigned insides = 0;
  float zero_if_finite = 0;
  const auto slot_of = [](int r) { return r * (threads / warp_lanes) + static_cast<int>(threadIdx.x / warp_lanes); };
#pragma unroll
  for (int r = 0; r < rows_each; ++r) {
    const std::int64_t row = __shfl_sync(whole_warp, mine.row, slot_of(r));
    const int offset = first_column + lane - __shfl_sync(whole_warp, mine.first, slot_of(r));
    const unsigned count = __shfl_sync(whole_warp, mine.count, slot_of(r));
    const bool wanted = (reaching >> slot_of(r) & 1) != 0 && args.weight != nullptr;
#pragma unroll
    for (int j = 0; j < block_inputs / warp_lanes; ++j) {
      const int input = first_input + j * warp_lanes + lane;
      x[r][j] = wanted && input < args.inputs ? static_cast<const T*>(args.x)[row * args.inputs + input] : T();
    }
#pragma unroll
    for (int j = 0; j < stripe_columns / warp_lanes; ++j) {
      const bool inside = static_cast<unsigned>(offset + j * warp_lanes) < count;
      grad[r][j] = inside ? static_cast<const T*>(args.grad)[row * args.width + offset + j * warp_lanes] : T();
      reached[j] |= __ballot_sync(whole_warp, inside);
      insides |= unsigned{inside} << (j * rows_each + r);
    }
  }
  __syncthreads();
#pragma unroll
  for (int r = 0; r < rows_each; ++r) {
#pragma unroll
    for (int j = 0; j < block_inputs / warp_lanes; ++j) {
      staged.x[slot_of(r)][j * warp_lanes + lane] = widen(x[r][j]);
      zero_if_finite = fmaf(widen(x[r][j]), 0, zero_if_finite);
    }
#pragma unroll
    for (int j = 0; j < stripe_columns / warp_lanes; ++j)
      staged.grad[slot_of(r)][j * warp_lanes + lane] =
          (insides >> (j * rows_each + r) & 1) != 0 ? __fadd_rn(widen(grad[r][j]), 0) : outside;
  }
#pragma unroll
  for (int j = 0; j < stripe_columns / warp_lanes; ++j) {
    if (lane == 0) atomicOr(&staged.reached[j], reached[j]);
  }
  return __syncthreads_and(zero_if_finite == 0) != 0;
}

/// One thread's part of a block's work: a column over some inputs.
struct ColumnSums {
  static constexpr int words = inputs_each + 2;

  int first_column, first_input;
  float sums[inputs_each] = {};
  float bias_sum = 0;
  bool reached = false;

  __device__ static int in_stripe() { return threadIdx.x % stripe_columns; }
  __device__ static int in_block() { return threadIdx.x / stripe_columns * inputs_each; }

  /// The whole block calls it.
  template <class T>
  __device__ void add_rows(const SegmentUpdateArgs& args, const SortedRow* rows, int begin, int end, Staged& staged) {
    const int lane = threadIdx.x % warp_lanes;
    for (; begin < end; begin += warp_lanes) {
      const SortedRow mine = begin + lane < end ? rows[begin + lane] : SortedRow{};
      unsigned reaching = __ballot_sync(whole_warp, mine.first + mine.count > first_column);
      if (reaching == 0) continue;
      const bool all_finite = stage_rows<T>(args, mine, reaching, first_input, first_column, staged);
      reached |= (staged.reached[in_stripe() / warp_lanes] >> lane & 1) != 0;
      all_finite ? add_staged<false>(staged, reaching) : add_staged<true>(staged, reaching);
    }
  }

  template <bool skips_outside>
  __device__ void add_staged(const Staged& staged, unsigned slots) {
    for (; slots != 0; slots &= slots - 1) {
      const int slot = __ffs(slots) - 1;
      const float grad = staged.grad[slot][in_stripe()];
      if (skips_outside && __float_as_uint(grad) == __float_as_uint(outside)) continue;
      bias_sum += grad;
#pragma unroll
      for (int i = 0; i < inputs_each; i += 4) {
        const auto four = Pack<float>::load_aligned(&staged.x[slot][in_block() + i]);
#pragma unroll
        for (int j = 0; j < 4; ++j) sums[i + j] = fmaf(four[j], grad, sums[i + j]);
      }
    }
  }

  __device__ void save(float* chunk) const {
#pragma unroll
    for (int i = 0; i < inputs_each; ++i) chunk[i * threads] = sums[i];
    chunk[inputs_each * threads] = bias_sum;
    chunk[(inputs_each + 1) * threads] = reached;
  }

  __device__ void add_saved(const float* chunk) {
#pragma unroll
    for (int i = 0; i < inputs_each; ++i) sums[i] += chunk[i * threads];
    bias_sum += chunk[inputs_each * threads];
    reached |= chunk[(inputs_each + 1) * threads] != 0;
  }

  template <class T>
  __device__ void deliver(const SegmentUpdateArgs& args, bool updates) {
    const int column = first_column + in_stripe();
    if (column >= args.outputs || (updates && !reached)) return;
    if (T* bias = static_cast<T*>(args.bias); bias != nullptr && first_input + in_block() == 0) {
      bias[column] = updates ? fmaf(-args.rate, bias_sum, widen(bias[column])) : bias_sum;
    }
    const int inputs = args.weight != nullptr ? static_cast<int>(args.inputs) - first_input - in_block() : 0;
    T* weight = static_cast<T*>(args.weight) + (first_input + in_block()) * args.outputs + column;
    if (updates) {
      T old[inputs_each];
#pragma unroll
      for (int i = 0; i < inputs_each; ++i) old[i] = i < inputs ? weight[i * args.outputs] : T();
#pragma unroll
      for (int i = 0; i < inputs_each; ++i)
        sums[i] = fmaf(-args.rate, fmaf(args.decay, widen(old[i]), sums[i]), widen(old[i]));
    }
#pragma unroll
    for (int i = 0; i < inputs_each; ++i) {
      if (i < inputs) weight[i * args.outputs] = sums[i];
    }
  }
};

/// A chunk of sorted rows can lie wholly in the range of only a few stripes, from that of its last row on.
struct Chunks {
  int rows;
  std::int64_t count;
  Divisor stripes_each, input_blocks;

  explicit Chunks(const SegmentLayer& layer)
      : rows(static_cast<int>(std::max<std::int64_t>(256, ceil_div(layer.batch, 64 * warp_lanes) * warp_lanes))),
        count(layer.batch / rows),
        stripes_each(std::min(layer.width, layer.outputs) / stripe_columns + 2),
        input_blocks(ceil_div(layer.inputs, block_inputs)) {}

  std::int64_t blocks() const { return count * stripes_each.value() * input_blocks.value(); }
  __device__ int first_stripe(const RowGroups& groups, int chunk) const {
    return groups.rows[(chunk + 1) * rows - 1].first / stripe_columns;
  }

  __device__ float* sums(const RowGroups& groups, int chunk, int stripe, std::int64_t input_block) const {
    const std::int64_t block =
        (chunk * stripes_each.value() + stripe - first_stripe(groups, chunk)) * input_blocks.value() + input_block;
    return groups.chunk_sums + block * (ColumnSums::words * threads) + threadIdx.x;
  }
};

__device__ Staged& start_staging() {
  __shared__ Staged staged;
  if (threadIdx.x < stripe_columns / warp_lanes) staged.reached[threadIdx.x] = 0;
  __syncthreads();
  return staged;
}

template <class T>
__global__ __launch_bounds__(threads) void chunks_kernel(SegmentUpdateArgs args, RowGroups groups, Chunks chunks) {
  Staged& staged = start_staging();
  grid_dependency_sync();
  const auto [chunk_stripe, input_block] = chunks.input_blocks.divide(blockIdx.x);
  const auto [number, later_stripes] = chunks.stripes_each.divide(chunk_stripe);
  const auto chunk = static_cast<int>(number);
  const int stripe = chunks.first_stripe(groups, chunk) + static_cast<int>(later_stripes);
  const int begin = chunk * chunks.rows;
  if (std::int64_t{stripe} * stripe_columns >= args.outputs || begin < groups.stripes[stripe].begin ||
      begin + chunks.rows > groups.stripes[stripe].end)
    return;
  ColumnSums mine{stripe * stripe_columns, static_cast<int>(input_block) * block_inputs};
  mine.add_rows<T>(args, groups.rows, begin, begin + chunks.rows, staged);
  mine.save(chunks.sums(groups, chunk, stripe, input_block));
}

template <class T>
__global__ __launch_bounds__(threads, min_blocks_per_sm(3)) void stripes_kernel(SegmentUpdateArgs args, bool updates,
                                                                                RowGroups groups, Chunks chunks) {
  Staged& staged = start_staging();
  grid_dependency_sync();
  const auto [number, input_block] = chunks.input_blocks.divide(blockIdx.x);
  const auto stripe = static_cast<int>(number);
  const RowRange range = groups.stripes[stripe];
  ColumnSums mine{stripe * stripe_columns, static_cast<int>(input_block) * block_inputs};
  for (int begin = range.begin; begin < range.end;) {
    const int chunk = begin / chunks.rows;
    const int end = min(range.end, (chunk + 1) * chunks.rows);
    if (end - begin == chunks.rows) {
      mine.add_saved(chunks.sums(groups, chunk, stripe, input_block));
    } else {
      mine.add_rows<T>(args, groups.rows, begin, end, staged);
    }
    begin = end;
  }
  mine.deliver<T>(args, updates);
}

}  // namespace

std::int64_t chunk_sum_count(const SegmentLayer& layer) { return Chunks(layer).blocks() * ColumnSums::words * threads; }

void queue_segment_weights(Launcher& launcher, const SegmentUpdateArgs& args, bool updates, const RowGroups& groups) {
  Chunks chunks(args);
  if (args.weight == nullptr) chunks.input_blocks = 1;
  with_float_type(args.type, [&](auto zero) {
    using T = decltype(zero);
    launcher.launch(chunks_kernel<T>, chunks.blocks(), threads, args, groups, chunks);
    launcher.launch(stripes_kernel<T>, ceil_div(args.outputs, stripe_columns) * chunks.input_blocks.value(), threads,
                    args, updates, groups, chunks);
  });
}

}  // namespace assay::kernels
