#include "kernels/c/indices.hpp"
#include "kernels/common/assertion.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/math.cuh"

namespace assay::kernels::c {
namespace {

constexpr int threads = 1024;

__device__ std::int64_t thread_number() { return std::int64_t{blockIdx.x} * threads + threadIdx.x; }

__device__ bool is_counted(const CrossEntropyArgs& args, std::int64_t row) {
  const std::int64_t target = args.targets.at(row);
  if (target == args.ignored_target) return false;
  if (target < 0 || target >= args.columns) fail_assertion("every target is a class, or is ignored", "cross_entropy");
  return true;
}

template <class T>
__global__ void each_loss_kernel(CrossEntropyArgs args, T* losses) {
  grid_dependency_sync();
  const std::int64_t row = thread_number();
  if (row < args.rows) losses[row] = T(is_counted(args, row) ? args.losses[row] : 0);
}

/// One block, so that the order of the sum is fixed.
template <class T>
__global__ __launch_bounds__(threads) void total_loss_kernel(CrossEntropyArgs args, bool is_mean, T* total) {
  __shared__ double2 of_warps[threads / warp_lanes];
  grid_dependency_sync();
  double sum = 0;
  double count = 0;
  for (std::int64_t row = threadIdx.x; row < args.rows; row += threads) {
    sum += args.losses[row];
    count += is_counted(args, row);
  }
  sum = sum_lanes(sum);
  count = sum_lanes(count);
  if (threadIdx.x % warp_lanes == 0) of_warps[threadIdx.x / warp_lanes] = {sum, count};
  __syncthreads();
  if (threadIdx.x >= warp_lanes) return;
  sum = sum_lanes(of_warps[threadIdx.x].x);
  count = sum_lanes(of_warps[threadIdx.x].y);
  if (threadIdx.x == 0) *total = T(static_cast<float>(is_mean ? sum / count : sum));
}

}  // namespace

Status reduce_losses(const CrossEntropyArgs& args, assay_reduction reduction, FloatType type, void* loss,
                     Stream stream) {
  Launcher launcher(__func__, stream);
  with_float_type(type, [&](auto zero) {
    using T = decltype(zero);
    if (reduction == ASSAY_REDUCE_NONE) {
      launcher.launch(each_loss_kernel<T>, ceil_div(args.rows, threads), threads, args, static_cast<T*>(loss));
    } else {
      launcher.launch(total_loss_kernel<T>, 1, threads, args, reduction == ASSAY_REDUCE_MEAN, static_cast<T*>(loss));
    }
  });
  return launcher.status();
}

}  // namespace assay::kernels::c
