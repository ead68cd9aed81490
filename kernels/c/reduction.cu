#include "kernels/c/reduction.hpp"
#include "kernels/common/assertion.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/pack.cuh"

namespace assay::kernels::c {
namespace {

constexpr int threads = 1024;
constexpr int least_each = 4;

__device__ std::int64_t thread_number() { return std::int64_t{blockIdx.x} * threads + threadIdx.x; }

/// What a loss counts for in a mean's divisor.
__device__ float weight_of(const Reduction& reduction, std::int64_t i) {
  if (reduction.targets == nullptr) return 1;
  const std::int64_t target = reduction.targets.at(i);
  if (target == reduction.ignored_target) return 0;
  if (target >= 0 && target < reduction.classes) return reduction.class_weights ? reduction.class_weights[target] : 1;
  fail_assertion("every target is a class, or is ignored", "cross_entropy");
  return 0;
}

__device__ float per_length(const Reduction& reduction, std::int64_t i, float value) {
  return reduction.lengths != nullptr ? value / reduction.lengths[i] : value;
}

struct Outputs {
  void* result;
  float* divisor;
};

__global__ void each_kernel(Reduction reduction, const float* losses, Outputs outputs) {
  grid_dependency_sync();
  const std::int64_t i = thread_number();
  if (i == 0 && outputs.divisor != nullptr) *outputs.divisor = 1;
  if (i >= reduction.count) return;
  weight_of(reduction, i);  // For its assertion
  store_from_float(reduction.type, outputs.result, i, per_length(reduction, i, losses[i]));
}

/// Adds up the losses and their weights, or else the partial sums of an earlier launch, in a fixed order. A launch of
/// one block ends the work.
__global__ __launch_bounds__(threads) void total_kernel(Reduction reduction, const float* losses, double2* partials,
                                                        int partial_count, Outputs outputs) {
  launch_dependent_grids();
  grid_dependency_sync();
  double2 sums = threadIdx.x < partial_count ? partials[threadIdx.x] : double2{};
#pragma unroll least_each
  for (std::int64_t i = thread_number(); i < reduction.count && partial_count == 0; i += gridDim.x * threads)
    sums = {sums.x + per_length(reduction, i, losses[i]), sums.y + weight_of(reduction, i)};
  sums = {sum_block(sums.x), sum_block(sums.y)};
  if (threadIdx.x > 0) return;
  if (gridDim.x > 1) {
    partials[blockIdx.x] = sums;
    return;
  }
  const double divisor = reduction.kind == ASSAY_REDUCE_MEAN ? sums.y : 1;
  store_from_float(reduction.type, outputs.result, 0, static_cast<float>(sums.x / divisor));
  if (outputs.divisor != nullptr) *outputs.divisor = static_cast<float>(divisor);
}

__global__ void spread_kernel(Reduction reduction, const void* d_result, std::int64_t step, const float* divisor,
                              float* d_losses) {
  grid_dependency_sync();
  const std::int64_t i = thread_number();
  if (i >= reduction.count) return;
  float gradient = load_as_float(reduction.type, d_result, reduction.kind == ASSAY_REDUCE_NONE ? i * step : 0);
  if (reduction.kind == ASSAY_REDUCE_MEAN) gradient /= reduction.targets != nullptr ? *divisor : reduction.count;
  d_losses[i] = per_length(reduction, i, gradient);
}

template <class T>
__global__ void clamp_kernel(std::int64_t length, int blocks_each, float limit, const float* scales, T* gradients) {
  constexpr int n = pack_width<T>;
  grid_dependency_sync();
  const int number = blockIdx.x / blocks_each;
  T* own = gradients + number * length;
  const std::int64_t first = (std::int64_t{blockIdx.x % blocks_each} * threads + threadIdx.x) * n - skew_of(own);
  const auto given = Pack<T>::load_within(own, first, length);
  float results[n];
#pragma unroll
  for (int i = 0; i < n; ++i)
    results[i] = given[i] == 0 ? 0 : at_least(at_most(given[i], limit), -limit) * scales[number];
  Pack<T>::of(results).store_within(own, first, length);
}

}  // namespace

Status reduce_losses(const Reduction& reduction, const float* losses, double* partial_sums, void* result,
                     float* divisor, Stream stream) {
  Launcher launcher(__func__, stream);
  const Outputs outputs{result, divisor};
  if (reduction.kind == ASSAY_REDUCE_NONE) {
    launcher.launch(each_kernel, reduction.count / threads + 1, threads, reduction, losses, outputs);
    return launcher.status();
  }
  auto* partials = reinterpret_cast<double2*>(partial_sums);
  const auto blocks = static_cast<int>(
      std::clamp<std::int64_t>(reduction.count / (least_each * threads), 1, Reduction::partial_sums / 2));
  launcher.launch(total_kernel, blocks, threads, reduction, losses, partials, 0, outputs);
  if (blocks > 1) launcher.launch(total_kernel, 1, threads, reduction, losses, partials, blocks, outputs);
  return launcher.status();
}

Status spread_gradient(const Reduction& reduction, const void* d_result, std::int64_t step, const float* divisor,
                       float* d_losses, Stream stream) {
  Launcher launcher(__func__, stream);
  launcher.launch(spread_kernel, ceil_div(reduction.count, threads), threads, reduction, d_result, step, divisor,
                  d_losses);
  return launcher.status();
}

Status clamp_and_scale(FloatType type, std::int64_t count, std::int64_t length, float limit, const float* scales,
                       void* gradients, Stream stream) {
  Launcher launcher(__func__, stream);
  with_float_type(type, [&](auto zero) {
    using T = decltype(zero);
    const auto blocks_each = static_cast<int>(ceil_div(length + pack_width<T>, threads * pack_width<T>));
    launcher.launch(clamp_kernel<T>, count * blocks_each, threads, length, blocks_each, limit, scales,
                    static_cast<T*>(gradients));
  });
  return launcher.status();
}

}  // namespace assay::kernels::c
