#pragma once

#include <vector>

namespace assay {

/// A median with its 95% interval, from order statistics, which assume nothing about the distribution.
struct Median {
  double value = 0;
  double low = 0;
  double high = 0;

  /// Half the interval, as a share of the median.
  [[nodiscard]] double noise() const { return value > 0 ? (high - low) / (2 * value) : 0; }
};

/// With fewer than six samples no such interval reaches 95%, so this widens their range as if they were normal. One
/// sample says nothing of its error, and gets a noise of 1.
Median median_of(std::vector<double> samples);

double mean_of(const std::vector<double>& samples);

}  // namespace assay
