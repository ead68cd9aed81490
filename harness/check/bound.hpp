#pragma once

// How far from the truth a result may lie. docs/checks.md gives the reasons.

#include "harness/config/experiment.hpp"
#include "harness/core/types.hpp"

namespace assay {

/// The default bound for each element of an output. It may reuse `magnitude`'s memory.
HostTensor default_bound(const Declaration& op, const TensorSpec& output, const Tensor& truth,
                         const HostTensor& magnitude);

/// The bound in force: the config's tolerance if it has one, else the default.
class Bound {
 public:
  Bound(const Tensor& fallback, std::optional<Tolerance> tolerance)
      : fallback_(fallback.data<double>()), tolerance_(tolerance) {}

  [[nodiscard]] double at(std::int64_t index, double truth) const {
    return tolerance_ ? tolerance_->atol + tolerance_->rtol * std::abs(truth) : fallback_[index];
  }

 private:
  const double* fallback_;
  std::optional<Tolerance> tolerance_;
};

}  // namespace assay
