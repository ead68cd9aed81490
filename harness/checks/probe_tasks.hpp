#pragma once

// The element-wise steps of holding a forward pass against its backward pass.

#include "harness/bounds/element_bound.hpp"
#include "harness/bounds/rounding_tasks.hpp"

namespace assay {

/// Steps are relative to small values, so they never cross zero, where most kinks and the edges of most domains lie.
ASSAY_HOST_DEVICE inline double step_scale(double value, double gradient, double max_gradient) {
  return std::isfinite(value) && std::abs(gradient) <= max_gradient ? std::min(std::abs(value), 1.0) : 0;
}

/// Steps uphill in every element, so that the signal adds up as fast as the variant's rounding can. It sums what the
/// gradient's bound allows the predicted change to be off by.
struct PlaceProbe {
  using Total = Sum;
  Numbers above, below, values, gradient;
  ElementBound bound;
  double max_gradient;
  std::uint64_t key;

  ASSAY_HOST_DEVICE void operator()(Sum& noise, std::int64_t i) const {
    constexpr double step = 1.0 / 16;
    const double size = step * half_to_one(key, i) * step_scale(values[i], gradient[i], max_gradient);
    above.set(i, values[i] + std::copysign(size, gradient[i]));
    below.set(i, values[i] - std::copysign(size, gradient[i]));
    const double distance = std::abs(above[i] - below[i]);
    if (distance > 0) noise.value += distance * bound.at(i, gradient[i]);
  }
};

/// Zeroes the weights of outputs that may overflow, and sums what their bounds allow the others to be off by.
struct WeighProbe {
  using Total = Sum;
  Numbers weights, above, below;
  ElementBound above_bound, below_bound;
  double max_output;

  ASSAY_HOST_DEVICE void operator()(Sum& noise, std::int64_t i) const {
    if (std::abs(above[i]) < max_output && std::abs(below[i]) < max_output && std::isfinite(weights[i])) {
      noise.value += std::abs(weights[i]) * (above_bound.at(i, above[i]) + below_bound.at(i, below[i]));
    } else {
      weights.set(i, 0);
    }
  }
};

struct WeightedChange {
  using Total = Sum;
  Numbers weights, above, below;

  ASSAY_HOST_DEVICE void operator()(Sum& sum, std::int64_t i) const {
    const double weight = weights[i];
    if (weight == 0) return;
    const double high = above[i];
    const double low = below[i];
    if (high != low && !(std::isnan(high) && std::isnan(low))) sum.value += weight * (high - low);
  }
};

}  // namespace assay
