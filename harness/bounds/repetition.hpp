#pragma once

// How much of an error comes back when the inputs are nudged.
//
// Write a run's error as m + r, where m is a mistake's and r is rounding's. A nudge of a few roundings draws r afresh
// and leaves m nearly as it is. The mean product of two different runs' errors is therefore that of m with itself: it
// measures the mistake's energy, with no model of the kernel, and however large r is.

#include <Eigen/Core>

#include "harness/bounds/points.hpp"

namespace assay {

/// Mean squares over some points, with each point's error in units of its own bound.
struct Repetition {
  double total = 0;
  double repeating = 0;
  double standard_error = 0;  ///< Of `repeating`. It comes from leaving out each run in turn, and so needs three

  [[nodiscard]] double noise() const { return std::max(total - std::max(repeating, 0.0), 0.0); }
  [[nodiscard]] double at_least() const { return std::max(repeating - 2 * standard_error, 0.0); }
  [[nodiscard]] double at_most() const { return std::max(repeating + 2 * standard_error, 0.0); }
};

/// Some of an output's points, by their numbers.
struct Slice {
  int axis = -1;  ///< Along which it is cut, unless it is the whole
  std::int64_t start = 0, stop = 0;
  std::vector<int> points;
};

/// The whole, and then the stretches of each axis that hold enough of the points.
std::vector<Slice> slices_of(const std::vector<Point>& points, const Shape& shape);

/// The root mean square of some value of each point, in units of its bound.
template <class Value>
double root_mean_share(const std::vector<Point>& points, const Slice& slice, Value value_of) {
  double squares = 0;
  for (const int i : slice.points) squares += std::pow(std::invoke(value_of, points[i]) / points[i].bound, 2);
  return std::sqrt(squares / static_cast<double>(std::max<std::size_t>(slice.points.size(), 1)));
}

/// The errors of several runs at the same points.
class ErrorRuns {
 public:
  /// An error counts only up to its bound, so that a few flipped choices can't drown the rest.
  explicit ErrorRuns(const std::vector<Point>& points) : points_(points), shares_(points.size(), 0) {}

  /// That in which the points were read.
  void add_first_run();
  void add_run(const Tensor& got, const Tensor& truth, const Executor& executor);

  [[nodiscard]] int runs() const { return static_cast<int>(shares_.cols()); }
  [[nodiscard]] Repetition repetition_in(const Slice& slice) const;
  /// In the output's own units.
  [[nodiscard]] double mean_error(int point) const { return shares_.row(point).mean() * points_[point].bound; }

 private:
  void add_errors(const std::function<double(std::size_t point)>& error_at);

  const std::vector<Point>& points_;
  Eigen::MatrixXd shares_;  ///< A column for each run
};

}  // namespace assay
