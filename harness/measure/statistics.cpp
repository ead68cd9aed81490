#include "harness/measure/statistics.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace assay {

Median median_of(std::vector<double> samples) {
  if (samples.empty()) return {};
  std::ranges::sort(samples);
  const std::size_t count = samples.size();
  const double middle = (samples[(count - 1) / 2] + samples[count / 2]) / 2;
  if (count == 1) return {middle, 0, 2 * middle};
  // Half of Student's interval as a multiple of the range, for two to five samples.
  if (constexpr std::array per_range{6.35, 1.3, 0.72, 0.51}; count - 2 < per_range.size()) {
    const double reach = std::min(per_range.at(count - 2) * (samples.back() - samples.front()), middle);
    return {middle, std::min(samples.front(), middle - reach), std::max(samples.back(), middle + reach)};
  }
  // The number of samples below the true median is Binomial(n, 1/2), here by its normal approximation.
  const double outside = (static_cast<double>(count) - 1.96 * std::sqrt(static_cast<double>(count)) - 1) / 2;
  const auto rank = static_cast<std::size_t>(std::max(0.0, outside));
  return {middle, samples[rank], samples[count - 1 - rank]};
}

double mean_of(const std::vector<double>& samples) {
  return std::accumulate(samples.begin(), samples.end(), 0.0) /
         static_cast<double>(std::max<std::size_t>(samples.size(), 1));
}

}  // namespace assay
