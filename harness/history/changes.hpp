#pragma once

// Steps and drift in a series of logarithms. docs/history.md gives the method and its reasons.

#include <cstddef>
#include <vector>

namespace assay {

struct ChangeOptions {
  double least_change = 0;
  double least_noise = 0;    ///< The standard deviation that equal values don't rule out
  double assumed_noise = 0;  ///< And the least that a series too short to show its own is taken to have
  double large_change = 0;   ///< One that is never put down to noise
  std::size_t series = 1;    ///< How many are searched, any of which could raise a false alarm
};

struct Change {
  enum class Kind { step, drift };

  Kind kind = Kind::step;
  std::size_t first = 0, last = 0;  ///< The points that it spans. A step has one, the first at its new level
  double before = 0, after = 0;     ///< Levels
  bool stands = false;              ///< It is a rise, and the series has not come back down
};

struct Trend {
  std::vector<double> levels;  ///< The series without its noise
  std::vector<Change> changes;
  bool hides_large_change = false;  ///< The newest value has risen by one, but the series is too noisy to say so
};

Trend trend_of(const std::vector<double>& values, const ChangeOptions& options);

}  // namespace assay
