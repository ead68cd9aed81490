#include "harness/bounds/bias.hpp"

#include <fmt/format.h>

#include <Eigen/Dense>
#include <span>
#include <unordered_map>

#include "harness/bounds/points.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

/// Elements with the same truth have the same error, and so count as one.
std::vector<Point> distinct_points(const Tensor& got, const Tensor& truth, const Bound& bound, const Rounding& storage,
                                   const Executor& executor) {
  std::vector<Point> points = points_at(places_among(truth.size()), got, truth, bound, executor);
  std::erase_if(points, [&](const Point& point) { return std::abs(point.truth) < storage.least_normal; });
  std::ranges::sort(points, {}, &Point::truth);
  points.erase(std::ranges::unique(points, {}, &Point::truth).begin(), points.end());
  return points;
}

double rounded(double value, DType type) {
  std::uint64_t bits = 0;
  type_of(type).convert.store(&bits, 0, value);
  return type_of(type).convert.load(&bits, 0);
}

/// Looks at the elements that are not the nearest number to any result that the arithmetic allows.
std::optional<std::string> one_sided_rounding(const std::vector<Point>& points, DType type) {
  double outwards = 0;
  double upwards = 0;
  double total = 0;
  std::int64_t count = 0;
  for (const Point& point : points) {
    const double allowed = std::clamp(point.got, rounded(point.truth - point.before_storing, type),
                                      rounded(point.truth + point.before_storing, type));
    const double excess = (point.got - allowed) / point.bound;
    outwards += point.truth > 0 ? excess : -excess;
    upwards += excess;
    total += std::abs(excess);
    count += excess != 0 ? 1 : 0;
  }
  const double lean = std::max(std::abs(outwards), std::abs(upwards));
  if (count < model::least_moved || lean < model::one_sided_share * total ||
      lean < model::least_lean * static_cast<double>(points.size()))
    return std::nullopt;
  const char* side = outwards < 0 ? "nearer to zero, as if truncated" : "further from zero";
  if (std::abs(upwards) > std::abs(outwards)) side = upwards < 0 ? "below it" : "above it";
  return fmt::format("{} of its elements are not the nearest {} to the truth, and almost all of those lie {}",
                     percent_text(static_cast<double>(count) / static_cast<double>(points.size())), name_of(type),
                     side);
}

/// The least-squares coefficient of the last column, with its standard error. A row's errors may have one cause, such
/// as a rounded sum, so that is also estimated with each row as one observation, and the larger is taken.
std::pair<double, double> last_coefficient(const Eigen::MatrixXd& columns, const Eigen::VectorXd& errors,
                                           const std::vector<Point>& points, std::int64_t row_length) {
  const Eigen::MatrixXd inverse = (columns.transpose() * columns).inverse();
  const Eigen::VectorXd coefficients = inverse * (columns.transpose() * errors);
  const Eigen::VectorXd residuals = errors - columns * coefficients;
  const Eigen::Index last = columns.cols() - 1;
  const double if_independent = residuals.squaredNorm() / static_cast<double>(errors.size()) * inverse(last, last);

  const Eigen::VectorXd influences = (columns * inverse.col(last)).cwiseProduct(residuals);
  std::unordered_map<std::int64_t, double> of_rows;
  for (Eigen::Index i = 0; const Point& point : points) of_rows[point.index / row_length] += influences[i++];
  double if_shared = 0;
  for (const auto& entry : of_rows) if_shared += entry.second * entry.second;
  return {coefficients[last], std::sqrt(std::max(if_independent, if_shared))};
}

}  // namespace

Bias measure_bias(const TensorSpec& output, const Tensor& got, const Tensor& truth, const Bound& bound,
                  std::optional<double> max_slope, const Executor& executor) {
  const bool is_coarse = type_of(output.type).bits <= 16;
  if (!is_coarse && !max_slope) return {};
  const Rounding& storage = rounding_of(output.type);
  const std::vector<Point> points = distinct_points(got, truth, bound, storage, executor);
  Bias bias{.fault = is_coarse ? one_sided_rounding(points, output.type) : std::nullopt};
  if (std::ssize(points) < model::least_points) return bias;

  // All in units of each element's bound, and away from zero.
  Eigen::VectorXd errors(points.size());
  Eigen::MatrixXd causes(points.size(), 2);
  Eigen::ArrayXd unavoidable(points.size());
  for (Eigen::Index i = 0; const Point& point : points) {
    errors[i] = (point.truth > 0 ? point.got - point.truth : point.truth - point.got) / point.bound;
    causes.row(i) << std::abs(point.truth) / point.bound,
        std::ldexp(storage.ulp, std::ilogb(point.truth)) / point.bound;
    unavoidable[i++] = std::abs(rounded(point.truth, output.type) - point.truth) / point.bound;
  }
  const auto count = static_cast<double>(points.size());
  const std::int64_t row_length = truth.shape().empty() ? 1 : truth.dim(-1);
  const auto [slope, slope_error] = last_coefficient(causes.leftCols(1), errors, points, row_length);
  bias.slope = slope;
  bias.rms_share = errors.norm() / std::sqrt(count);
  if (bias.fault || !max_slope) return bias;

  // A rounded constant scales all elements alike, whereas truncation takes half a step of the type from each.
  // Rounding twice can follow that pattern too, but then evens out over the whole output.
  const auto [steps, steps_error] = last_coefficient(causes, errors, points, row_length);
  const double overall_steps = causes.col(1).dot(errors) / causes.col(1).squaredNorm();
  // The slope has a limit of its own, and tensor cores that truncate use much of it.
  const double excess_squares = ((errors - slope * causes.col(0)).array().abs() - unavoidable).square().sum();
  if (std::abs(slope) > *max_slope + model::significance * slope_error) {
    bias.fault =
        fmt::format("on average it is {:.5g} times the truth, and rounding explains a change of at most {:.3g}%",
                    1 + slope, 100 * *max_slope);
  } else if (is_coarse && std::max(steps, overall_steps) < -model::truncating_steps &&
             steps > -3 * model::truncating_steps && -steps > model::significance * steps_error) {
    bias.fault = fmt::format("on average it lies {:.2f} steps of {} nearer to zero than the truth, as if truncated",
                             -steps, name_of(output.type));
  } else if (std::sqrt(excess_squares / count) > model::max_rms_share) {
    bias.fault = fmt::format("its typical error is {} of the bound, where rounding gives about 10%",
                             percent_text(*bias.rms_share));
  }
  return bias;
}

}  // namespace assay
