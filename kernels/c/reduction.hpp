#pragma once

// The reduction that frameworks put after a loss, and the way back through it.

#include "assay/kernels.h"
#include "assay/kernels/indices.hpp"
#include "assay/kernels/status.hpp"
#include "assay/kernels/types.hpp"

namespace assay::kernels::c {

struct Reduction {
  static constexpr int partial_sums = 2 * 256;

  assay_reduction kind;
  FloatType type;  ///< Of the result, and of its gradient
  std::int64_t count;
  const std::int32_t* lengths = nullptr;  ///< Optional: each loss is first divided by its own

  /// Optional. A mean is then over the weights of the targets that aren't ignored, and one that is no class fails a
  /// device-side assertion.
  ConstIndices targets = nullptr;
  std::int64_t classes = 0;
  std::int64_t ignored_target = 0;
  const float* class_weights = nullptr;
};

/// `divisor`, which may be null, gets what the sum was divided by.
Status reduce_losses(const Reduction& reduction, const float* losses, double* partial_sums, void* result,
                     float* divisor, Stream stream);

/// The gradient of each loss. The result's has its elements `step` apart. Without targets, `divisor` is not read.
Status spread_gradient(const Reduction& reduction, const void* d_result, std::int64_t step, const float* divisor,
                       float* d_losses, Stream stream);

/// Clamps each of `count` gradients of `length` elements to [-limit, limit], and then multiplies it by its scale.
Status clamp_and_scale(FloatType type, std::int64_t count, std::int64_t length, float limit, const float* scales,
                       void* gradients, Stream stream);

}  // namespace assay::kernels::c
