#pragma once

// What the checks' tasks share. nvcc reads it, and them, as C++17.

#include "harness/bounds/constants.hpp"
#include "harness/device/executor.hpp"

namespace assay {

ASSAY_HOST_DEVICE inline double finite_size(double value) { return std::isfinite(value) ? std::abs(value) : 0; }

/// A cheap seeded number in [0.5, 1).
ASSAY_HOST_DEVICE inline double half_to_one(std::uint64_t key, std::int64_t index) {
  return 0.5 + static_cast<double>(combine_keys(key, index) >> 11) * 0x1p-54;
}

/// The bound of each element of one output. It reads tensors, and so works only at their executor.
class ElementBound {
 public:
  [[nodiscard]] ASSAY_HOST_DEVICE double at(std::int64_t index, double truth) const {
    if (is_typed_) return atol_ + rtol_ * finite_size(truth);
    return ulp_ * finite_size(truth) + before_storing(index, truth);
  }

  /// The part that the rounding of the result to its type doesn't account for.
  [[nodiscard]] ASSAY_HOST_DEVICE double before_storing(std::int64_t index, double truth) const {
    return underflow_ + growth_ * scale(index, truth) + (spread_ != nullptr ? spread_[index] : 0);
  }

  /// The size of the terms behind it.
  [[nodiscard]] ASSAY_HOST_DEVICE double scale(std::int64_t index, double truth) const {
    return std::max(finite_size(truth), finite_size(magnitude(index)));
  }

  /// Whether any value is right there.
  [[nodiscard]] ASSAY_HOST_DEVICE bool excuses(std::int64_t index, double truth) const {
    return magnitude(index) == unspecified || (spread_ != nullptr && spread_[index] == INFINITY) ||
           (distrusts_overflow_ && !std::isfinite(truth));
  }

 protected:
  [[nodiscard]] ASSAY_HOST_DEVICE double magnitude(std::int64_t index) const {
    if (magnitudes_ == nullptr) return 0;
    return magnitudes_[elements_per_magnitude_ == 1 ? index : index / elements_per_magnitude_];
  }

  double underflow_ = 0, ulp_ = 0, growth_ = 0;
  const double* magnitudes_ = nullptr;
  std::int64_t elements_per_magnitude_ = 1;
  const double* spread_ = nullptr;
  bool is_typed_ = false;
  double rtol_ = 0, atol_ = 0;
  /// At a large offset a reference's plain formula may overflow, where a kernel's careful one gives the true value.
  bool distrusts_overflow_ = false;
};

}  // namespace assay
