// The weights' gradient, or their update. A block owns a stripe of columns over some inputs, and goes through the rows
// that reach it in their sorted order. So each weight is written once, and results repeat.

#include <algorithm>

#include "kernels/common/divisor.cuh"
#include "kernels/common/pack.cuh"
#include "kernels/lm/row_groups.cuh"

namespace assay::kernels {
namespace {

constexpr int threads = 256;
constexpr int inputs_each = 32;
constexpr int block_inputs = threads / stripe_columns * inputs_each;

/// Up to a warp's worth of rows: their x within the block's inputs, and their grad within its stripe.
struct Staged {
  alignas(16) float x[warp_lanes][block_inputs];
  float grad[warp_lanes][stripe_columns];
  unsigned reached[stripe_columns / warp_lanes];
};

template <class T>
__device__ void stage_rows(const SegmentUpdateArgs& args, SortedRow mine, unsigned reaching, int first_input, int first_column, Staged& staged) {
  constexpr int rows_each = warp_lanes / (threads / warp_lanes);
  const int lane = threadIdx.x % warp_lanes;
  T x[rows_each][block_inputs / warp_lanes];
  T grad[rows_each][stripe_columns / warp_lanes];
  unsigned reached[stripe_columns / warp_lanes] = {};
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
    }
  }
  __syncthreads();
#pragma unroll
  for (int r = 0; r < rows_each; ++r) {
#pragma unroll
    for (int j = 0; j < block_inputs / warp_lanes; ++j) staged.x[slot_of(r)][j * warp_lanes + lane] = widen(x[r][j]);
#pragma unroll
    for (int j = 0; j < stripe_columns / warp_lanes; ++j) staged.grad[slot_of(r)][j * warp_lanes + lane] = widen(grad[r][j]);
  }
#pragma unroll
  for (int j = 0; j < stripe_columns / warp_lanes; ++j) {
    if (lane == 0) atomicOr(&staged.reached[j], reached[j]);
  }
  __syncthreads();
}

template <class T>
__global__ __launch_bounds__(threads, resident_blocks(3)) void weights_kernel(SegmentUpdateArgs args, bool updates, RowGroups groups, Divisor input_blocks) {
  __shared__ Staged staged;
  if (threadIdx.x < stripe_columns / warp_lanes) staged.reached[threadIdx.x] = 0;
  __syncthreads();
  await_previous_kernel();
  const auto [stripe, input_block] = input_blocks.divide(blockIdx.x);
  const int lane = threadIdx.x % warp_lanes;
  const int first_column = static_cast<int>(stripe) * stripe_columns;
  const int first_input = static_cast<int>(input_block) * block_inputs;
  const int in_stripe = threadIdx.x % stripe_columns;
  const int in_block = threadIdx.x / stripe_columns * inputs_each;
  const RowRange range = groups.stripes[stripe];
  float sums[inputs_each] = {};
  float bias_sum = 0;

  for (int first = range.begin; first < range.end; first += warp_lanes) {
    const SortedRow mine = first + lane < range.end ? groups.rows[first + lane] : SortedRow{};
    unsigned reaching = __ballot_sync(whole_warp, mine.first + mine.count > first_column);
    if (reaching == 0) continue;
    stage_rows<T>(args, mine, reaching, first_input, first_column, staged);
    for (; reaching != 0; reaching &= reaching - 1) {
      const int slot = __ffs(reaching) - 1;
      const float grad = staged.grad[slot][in_stripe];
      bias_sum += grad;
#pragma unroll
      for (int i = 0; i < inputs_each; i += 4) {
        const auto four = Pack<float>::load_aligned(&staged.x[slot][in_block + i]);
#pragma unroll
        for (int j = 0; j < 4; ++j) sums[i + j] = fmaf(four[j], grad, sums[i + j]);
      }
    }
  }

  const int column = first_column + in_stripe;
  const bool reached = (staged.reached[in_stripe / warp_lanes] >> lane & 1) != 0;
  if (column >= args.outputs || (updates && !reached)) return;
  if (T* bias = static_cast<T*>(args.bias); bias != nullptr && first_input + in_block == 0) {
    bias[column] = updates ? fmaf(-args.rate, bias_sum, widen(bias[column])) : bias_sum;
  }
  const int inputs = args.weight != nullptr ? static_cast<int>(args.inputs) - first_input - in_block : 0;
  T* weight = static_cast<T*>(args.weight) + (first_input + in_block) * args.outputs + column;
  if (updates) {
    T old[inputs_each];
#pragma unroll
    for (int i = 0; i < inputs_each; ++i) old[i] = i < inputs ? weight[i * args.outputs] : T();
#pragma unroll
    for (int i = 0; i < inputs_each; ++i) sums[i] = fmaf(-args.rate, fmaf(args.decay, widen(old[i]), sums[i]), widen(old[i]));
  }
#pragma unroll
  for (int i = 0; i < inputs_each; ++i) {
    if (i < inputs) weight[i * args.outputs] = sums[i];
  }
}

}  // namespace

void queue_segment_weights(Launcher& launcher, const SegmentUpdateArgs& args, bool updates, const RowGroups& groups) {
  const Divisor input_blocks = args.weight != nullptr ? ceil_div(args.inputs, block_inputs) : 1;
  with_float_type(args.type, [&](auto zero) {
    launcher.launch(weights_kernel<decltype(zero)>, ceil_div(args.outputs, stripe_columns) * input_blocks.value(), threads, args, updates, groups, input_blocks);
  });
}

}  // namespace assay::kernels
