#pragma once

#include "kernels/tensor/reduction.cuh"

namespace assay::kernels {

/// How a sum ends: y = scale sum + addend_scale addend, where the addend is laid out as y.
struct SumEnding {
  using Ending = SumEnding;
  using State = float;
  static constexpr bool reads_more = false;

  FloatType type;
  void* y;
  float scale = 1;
  const void* addend = nullptr;
  float addend_scale = 0;
  std::int64_t increment = 1;

  __device__ static float identity() { return 0; }
  __device__ static float combine(float a, float b) { return a + b; }

  __device__ void finish(std::int64_t output, float sum) const {
    const float more = addend_scale == 0 ? 0 : addend_scale * load_as_float(type, addend, output * increment);
    store_from_float(type, y, output * increment, fmaf(scale, sum, more));
  }
};

/// A plain sum of x.
void queue_sum(Launcher& launcher, FloatType type, const void* x, const ReductionShape& shape, float* partials,
               const SumEnding& ending);

}  // namespace assay::kernels
