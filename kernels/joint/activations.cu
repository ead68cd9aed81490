// The joint network's hidden layer, for a chunk of cells, and the way back through it.

#include "kernels/common/pack.cuh"
#include "kernels/joint/stages.cuh"

namespace assay::kernels::joint {
namespace {

constexpr int threads = 256;
constexpr int block_warps = threads / warp_lanes;

template <class T, JointActivation kind>
struct Activation {
  __device__ static float of(float x) {
    if constexpr (kind == JointActivation::relu) return at_least(x, 0);
    return sizeof(T) == sizeof(float) ? tanhf(x) : fast_tanh(x);
  }

  __device__ static float slope(float x) {
    if constexpr (kind == JointActivation::relu) return x > 0;
    const float y = of(x);
    return fmaf(-y, y, 1);
  }
};

template <class T>
struct Inputs {
  const T* encoder;
  const T* predictor;
  int max_frames, positions, hidden;

  explicit Inputs(const JointArgs& args)
      : encoder(static_cast<const T*>(args.encoder)),
        predictor(static_cast<const T*>(args.predictor)),
        max_frames(static_cast<int>(args.max_frames)),
        positions(static_cast<int>(args.max_labels) + 1),
        hidden(static_cast<int>(args.hidden)) {}

  __device__ int frame_number(Cell cell) const { return cell.sample * max_frames + cell.t; }
  __device__ std::int64_t frame_start(Cell cell) const { return std::int64_t{frame_number(cell)} * hidden; }
  __device__ std::int64_t position_start(Cell cell) const {
    return (std::int64_t{cell.sample} * positions + cell.u) * hidden;
  }
};

/// A warp for each row.
template <class T, class Function>
__global__ __launch_bounds__(threads) void activation_kernel(Inputs<T> in, Chunk chunk, Matrix activations) {
  constexpr int n = pack_width<T>;
  grid_dependency_sync();
  const int count = chunk.count();
  const int filled = round_up(count, Chunk::row_multiple);
  for (int row = blockIdx.x * block_warps + threadIdx.x / warp_lanes; row < filled; row += gridDim.x * block_warps) {
    const Cell cell = chunk.cell(min(row, count - 1));
    const T* heard = in.encoder + in.frame_start(cell);
    const T* said = in.predictor + in.position_start(cell);
    for (int unit = threadIdx.x % warp_lanes * n; unit < activations.columns; unit += warp_lanes * n) {
      const auto first = Pack<T>::load_within(heard, unit, in.hidden);
      const auto second = Pack<T>::load_within(said, unit, in.hidden);
      float values[n];
#pragma unroll
      for (int i = 0; i < n; ++i) values[i] = unit + i == in.hidden ? 1 : Function::of(first[i] + second[i]);
      Pack<T>::of(values).store_aligned(activations.row<T>(row) + unit);
    }
  }
}

/// The cells of one frame or of one position, which all have one of the two inputs in common.
struct Line {
  Cell first;
  int length;
  bool is_frame;

  __device__ Cell operator[](int i) const {
    return {first.sample, first.t + (is_frame ? 0 : i), first.u + (is_frame ? i : 0)};
  }
};

/// What a warp needs to add a line's gradients up, for a pack of units in each lane.
template <class T, class Function>
struct LineSummer {
  static constexpr int n = pack_width<T>;
  static constexpr int rows_in_flight = 4;

  Inputs<T> in;
  Chunk chunk;
  Matrix d_activations;
  GradientSums sums;

  /// Negative if the chunk lacks the cell.
  __device__ int row_of(Cell cell) const {
    const FrameCells frame = chunk.list.frames[in.frame_number(cell)];
    const int row = frame.start + (cell.u - frame.first_u) - chunk.first;
    return cell.u >= frame.first_u && cell.u < frame.first_u + frame.count && row < chunk.capacity ? row : -1;
  }

  __device__ void add(const Line& line, int unit) const {
    const std::int64_t frame = in.frame_start(line.first);
    const std::int64_t position = in.position_start(line.first);
    const T* common_row = line.is_frame ? in.encoder + frame : in.predictor + position;
    const T* other_rows = line.is_frame ? in.predictor + position : in.encoder + frame;
    const auto common = Pack<T>::load_within(common_row, unit, in.hidden);
    float totals[n] = {};
    bool has_cells = false;
    for (int start = 0; start < line.length; start += warp_lanes) {
      const int mine = start + threadIdx.x % warp_lanes;
      const int row = mine < line.length ? row_of(line[mine]) : -1;
      for (unsigned left = __ballot_sync(whole_warp, row >= 0); left != 0; has_cells = true)
        add_next(left, row, other_rows + std::int64_t{start} * in.hidden, common, unit, totals);
    }
    float* target = line.is_frame ? sums.encoder + frame : sums.predictor + position;
    for (int i = 0; i < n; i += pack_width<float>) {
      if (!has_cells) return;
      Pack<float> pack = Pack<float>::load_within(target, unit + i, in.hidden);
#pragma unroll
      for (int j = 0; j < pack_width<float>; ++j) pack.set(j, pack[j] + totals[i + j]);
      pack.store_within(target, unit + i, in.hidden);
    }
  }

 private:
  /// Takes a few of the lanes that are `left`, each of which has found a row.
  __device__ void add_next(unsigned& left, int row, const T* other_rows, const Pack<T>& common, int unit,
                           float (&totals)[n]) const {
    Pack<T> gradients[rows_in_flight];
    Pack<T> others[rows_in_flight];
#pragma unroll
    for (int i = 0; i < rows_in_flight; ++i) {
      const int lane = __ffs(left) - 1;
      const int found = __shfl_sync(whole_warp, row, lane);
      left &= left - 1;
      if (lane < 0 || unit >= in.hidden) continue;
      gradients[i] = Pack<T>::load_aligned(d_activations.row<T>(found) + unit);
      others[i] = Pack<T>::load_within(other_rows + std::int64_t{lane} * in.hidden, unit, in.hidden);
    }
#pragma unroll
    for (int i = 0; i < rows_in_flight * n; ++i)
      totals[i % n] += gradients[i / n][i % n] * Function::slope(common[i % n] + others[i / n][i % n]);
  }
};

/// Each sum has one warp, so no two meet. Those of positions are the longer, and start first.
template <class T, class Function>
__global__ __launch_bounds__(threads, min_blocks_per_sm(3)) void sums_kernel(
    const __grid_constant__ LineSummer<T, Function> summer) {
  constexpr int warp_units = warp_lanes * pack_width<T>;
  grid_dependency_sync();
  const Inputs<T>& in = summer.in;
  const int count = summer.chunk.count();
  if (count == 0) return;
  const Cell first = summer.chunk.cell(0);
  const Cell last = summer.chunk.cell(count - 1);
  const int slices = ceil_div(in.hidden, warp_units);
  const int positions = (last.sample - first.sample + 1) * in.positions;
  const std::int64_t lines = std::int64_t{positions} + in.frame_number(last) - in.frame_number(first) + 1;
  for (std::int64_t task = blockIdx.x * block_warps + threadIdx.x / warp_lanes; task < lines * slices;
       task += gridDim.x * block_warps) {
    const auto number = static_cast<int>(task / slices);
    Line line;
    if (number < positions) {
      const int sample = first.sample + number / in.positions;
      const int t = sample == first.sample ? first.t : 0;
      line = {{sample, t, number % in.positions}, (sample == last.sample ? last.t + 1 : in.max_frames) - t, false};
    } else {
      const int frame = in.frame_number(first) + number - positions;
      const FrameCells cells = summer.chunk.list.frames[frame];
      line = {{frame / in.max_frames, frame % in.max_frames, cells.first_u}, cells.count, true};
    }
    summer.add(line, static_cast<int>(task % slices) * warp_units + threadIdx.x % warp_lanes * pack_width<T>);
  }
}

template <class Body>
void with_activation(const JointArgs& args, Body body) {
  with_float_type(args.type, [&](auto zero) {
    using T = decltype(zero);
    args.activation == JointActivation::relu ? body(zero, Activation<T, JointActivation::relu>{})
                                             : body(zero, Activation<T, JointActivation::tanh>{});
  });
}

/// The host doesn't know how much of a chunk is used, so an empty one must be cheap. A few waves even the load out.
int blocks_for(const Chunk& chunk) { return std::min(chunk.capacity, 16 * Launcher::multiprocessors()); }

}  // namespace

void activate(const JointArgs& args, const Chunk& chunk, const Matrix& activations, Launcher& launcher) {
  with_activation(args, [&](auto zero, auto function) {
    using T = decltype(zero);
    launcher.launch(activation_kernel<T, decltype(function)>, blocks_for(chunk), threads, Inputs<T>(args), chunk,
                    activations);
  });
}

void sum_input_gradients(const JointArgs& args, const Chunk& chunk, const Matrix& d_activations,
                         const GradientSums& sums, Launcher& launcher) {
  with_activation(args, [&](auto zero, auto function) {
    using T = decltype(zero);
    using Function = decltype(function);
    launcher.launch(sums_kernel<T, Function>, blocks_for(chunk), threads,
                    LineSummer<T, Function>{Inputs<T>(args), chunk, d_activations, sums});
  });
}

}  // namespace assay::kernels::joint
