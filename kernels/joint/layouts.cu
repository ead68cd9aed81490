// Between the caller's tensors and the workspace's layouts: the weight on the way in, the gradients on the way out.

#include "kernels/common/pack.cuh"
#include "kernels/joint/stages.cuh"

namespace assay::kernels::joint {
namespace {

constexpr int threads = 256;

// Each kernel has a block for each row that it writes.

template <class T>
__global__ void weight_kernel(JointArgs args, Matrix weight) {
  grid_dependency_sync();
  const int symbol = shuffled(blockIdx.x);
  const bool exists = symbol < args.vocab;
  const T bias = !exists ? T(-infinity) : args.bias != nullptr ? static_cast<const T*>(args.bias)[symbol] : T();
  const T* given = static_cast<const T*>(args.weight) + symbol * args.hidden;
  for (int unit = threadIdx.x; unit < weight.columns; unit += threads)
    weight.row<T>(blockIdx.x)[unit] = unit == args.hidden ? bias : exists && unit < args.hidden ? given[unit] : T();
}

template <class T>
__global__ void transposed_weight_kernel(JointArgs args, Matrix transposed, Scales* scales) {
  grid_dependency_sync();
  const int unit = shuffled(blockIdx.x);
  const T* given = static_cast<const T*>(args.weight) + unit;
  float largest = 0;
  for (int symbol = threadIdx.x; symbol < transposed.columns; symbol += threads) {
    const T value = unit < args.hidden && symbol < args.vocab ? given[symbol * args.hidden] : T();
    transposed.row<T>(blockIdx.x)[symbol] = value;
    largest = fmaxf(largest, fabsf(value));
  }
  largest = max_lanes(largest);
  if (threadIdx.x % warp_lanes == 0) Scales::raise(scales->max_weight, largest);
}

__global__ void weight_gradient_kernel(JointArgs args, GradientSums sums) {
  grid_dependency_sync();
  const std::int64_t symbol = blockIdx.x;
  for (int unit = threadIdx.x; unit <= args.hidden; unit += threads) {
    float sum = 0;
    for (std::int64_t split = 0; split < sums.splits; ++split)
      sum += sums.weight[(split * sums.symbols + symbol) * sums.columns + shuffled(unit)];
    const bool is_bias = unit == args.hidden;
    if (void* gradient = is_bias ? args.d_bias : args.d_weight)
      store_from_float(args.type, gradient, is_bias ? symbol : symbol * args.hidden + unit,
                       sum * sums.scales->logits_unit());
  }
}

__global__ void input_gradient_kernel(JointArgs args, const float* sums, const Scales* scales, void* gradient) {
  grid_dependency_sync();
  const float weight_unit = scales->weight_unit();
  const float logits_unit = scales->logits_unit();
  const std::int64_t start = blockIdx.x * args.hidden;
  for (int unit = threadIdx.x; unit < args.hidden; unit += blockDim.x)
    store_from_float(args.type, gradient, start + unit, sums[start + unit] * weight_unit * logits_unit);
}

}  // namespace

void lay_out_weight(const JointArgs& args, const Matrix& weight, Launcher& launcher) {
  with_float_type(args.type, [&](auto zero) {
    launcher.launch(weight_kernel<decltype(zero)>, weight.rows, threads, args, weight);
  });
}

void lay_out_transposed_weight(const JointArgs& args, const Matrix& transposed, Scales* scales, Launcher& launcher) {
  with_float_type(args.type, [&](auto zero) {
    launcher.launch(transposed_weight_kernel<decltype(zero)>, transposed.rows, threads, args, transposed, scales);
  });
}

void write_gradients(const JointArgs& args, const GradientSums& sums, Launcher& launcher) {
  const auto write = [&](void* gradient, const float* of_rows, std::int64_t rows) {
    if (gradient != nullptr)
      launcher.launch(input_gradient_kernel, rows, threads, args, of_rows, sums.scales, gradient);
  };
  write(args.d_encoder, sums.encoder, args.batch * args.max_frames);
  write(args.d_predictor, sums.predictor, args.batch * (args.max_labels + 1));
  if (args.d_weight != nullptr || args.d_bias != nullptr)
    launcher.launch(weight_gradient_kernel, args.vocab, threads, args, sums);
}

}  // namespace assay::kernels::joint
