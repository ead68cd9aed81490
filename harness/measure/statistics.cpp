#include "harness/measure/statistics.hpp"

#include <algorithm>
#include <cmath>

namespace assay {

Median median_of(std::vector<double> samples) {
  if (samples.empty()) return {};
  std::ranges::sort(samples);
  const std::size_t count = samples.size();
  // The number of samples below the true median is Binomial(n, 1/2), here by its normal approximation.
  const double outside = (static_cast<double>(count) - 1.96 * std::sqrt(static_cast<double>(count)) - 1) / 2;
  const auto rank = static_cast<std::size_t>(std::max(0.0, outside));
  return {(samples[(count - 1) / 2] + samples[count / 2]) / 2, samples[rank], samples[count - 1 - rank]};
}

}  // namespace assay
