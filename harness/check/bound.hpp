#pragma once

// How far from the truth a result may lie. docs/bounds.md gives the reasons.

#include "harness/check/truth.hpp"
#include "harness/config/experiment.hpp"

namespace assay {

/// The root mean square of each element's row. Rows shorter than `least_pool` count together with their neighbours.
HostTensor row_sizes(const Tensor& values, std::int64_t least_pool = 1);

/// The relative error of a sum of `terms` in an arithmetic with this unit roundoff.
double sum_growth(double roundoff, std::int64_t terms);

/// The bound of each element of one output.
class Bound {
 public:
  /// A `tolerance` replaces all the rest.
  Bound(const TensorSpec& output, const Tensor& magnitudes, const Allowance& allowance,
        std::optional<Tolerance> tolerance = {});

  [[nodiscard]] double at(std::int64_t index, double truth) const {
    if (tolerance_) return tolerance_->atol + tolerance_->rtol * finite_size(truth);
    return ulp_ * finite_size(truth) + before_storing(index, truth);
  }

  /// The part that the rounding of the result to its type doesn't account for.
  [[nodiscard]] double before_storing(std::int64_t index, double truth) const {
    const double scale = std::max(finite_size(truth), magnitudes_ != nullptr ? finite_size(magnitudes_[index]) : 0);
    return underflow_ + growth_ * scale + (spread_ != nullptr ? spread_[index] : 0);
  }

  /// Whether any value is right there.
  [[nodiscard]] bool excuses(std::int64_t index, double truth) const {
    return (magnitudes_ != nullptr && magnitudes_[index] == unspecified) ||
           (spread_ != nullptr && spread_[index] == INFINITY) || (distrusts_overflow_ && !std::isfinite(truth));
  }

 private:
  double underflow_ = 0, ulp_ = 0, growth_ = 0;
  const double* magnitudes_;
  const double* spread_;
  std::optional<Tolerance> tolerance_;
  /// At a large offset a reference's plain formula may overflow, where a kernel's careful one gives the true value.
  bool distrusts_overflow_;
};

}  // namespace assay
