// Smoothing adds to a row's loss its share of the mean of (the target's logit - each logit). That takes a pass of its
// own, which spares the kernels for rows another sum and another set of instances.

#include "kernels/common/pack_split.cuh"
#include "kernels/lm/row_piece.cuh"

namespace assay::kernels::rows {
namespace {

constexpr int packs_in_flight = 4;

template <class T>
__global__ __launch_bounds__(max_threads) void smoothing_kernel(Rows rows) {
  grid_dependency_sync();
  const std::int64_t row = blockIdx.x;
  const T* x = static_cast<const T*>(rows.x) + row * rows.columns;
  const RowSpan span = RowSpan::with_target(nullptr, rows.target(row), row, rows.columns);
  const float target_logit = span.count > 0 ? widen(x[span.target]) : -infinity;
  float sum = 0;
  if (target_logit != -infinity) {  // Or else the loss is 0 or infinite anyway
    const PackSplit<T> split(x, rows.columns);
#pragma unroll packs_in_flight
    for (int i = threadIdx.x; i < split.packs; i += blockDim.x) {
      const auto pack = Pack<T>::load_aligned(x + split.pack_offset(i));
      float part = 0;
#pragma unroll
      for (int j = 0; j < pack_width<T>; ++j) part += target_logit - pack[j];
      sum += part;
    }
    for (int i = threadIdx.x; i < split.loose; i += blockDim.x) sum += target_logit - widen(x[split.loose_offset(i)]);
  }
  sum = sum_block(sum);
  if (threadIdx.x == 0) rows.losses[row] = sum * rows.uniform_share;
}

}  // namespace

void queue_smoothing(Launcher& launcher, FloatType type, const Rows& rows) {
  const int threads = rows.count >= 4 * Launcher::multiprocessors() ? usual_threads : max_threads;
  with_float_type(type,
                  [&](auto zero) { launcher.launch(smoothing_kernel<decltype(zero)>, rows.count, threads, rows); });
}

}  // namespace assay::kernels::rows
