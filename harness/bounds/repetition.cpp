#include "harness/bounds/repetition.hpp"

#include <bit>
#include <numeric>

namespace assay {

std::vector<Slice> slices_of(const std::vector<Point>& points, const Shape& shape) {
  std::vector<Slice> slices{{.points = std::vector<int>(points.size())}};
  std::iota(slices[0].points.begin(), slices[0].points.end(), 0);
  std::int64_t stride = element_count(shape);
  for (int axis = 0; axis < std::ssize(shape) && !points.empty(); ++axis) {
    const std::int64_t length = shape[axis];
    stride /= length;
    // A power of two, so that a kernel's tiles fall on the slices' edges.
    const std::int64_t count =
        std::clamp<std::int64_t>(std::ssize(points) / (2 * model::least_slice_points), 1, model::max_slices);
    const auto width =
        static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>((length + count - 1) / count)));
    if (width >= length) continue;
    std::vector<Slice> along;
    for (std::int64_t start = 0; start < length; start += width)
      along.push_back({axis, start, std::min(start + width, length)});
    for (int i = 0; const Point& point : points) along[point.index / stride % length / width].points.push_back(i++);
    for (Slice& slice : along) {
      if (std::ssize(slice.points) >= model::least_slice_points) slices.push_back(std::move(slice));
    }
  }
  return slices;
}

void ErrorRuns::add_errors(const std::function<double(std::size_t point)>& error_at) {
  shares_.conservativeResize(Eigen::NoChange, shares_.cols() + 1);
  for (std::size_t i = 0; i < points_.size(); ++i) {
    const double share = error_at(i) / points_[i].bound;
    shares_(static_cast<Eigen::Index>(i), runs() - 1) = std::isfinite(share) ? std::clamp(share, -1.0, 1.0) : 0;
  }
}

void ErrorRuns::add_first_run() {
  add_errors([this](std::size_t i) { return points_[i].got - points_[i].truth; });
}

void ErrorRuns::add_run(const Tensor& got, const Tensor& truth, const Executor& executor) {
  const Places places = places_of(points_);
  const std::vector<double> results = values_at(places, got, executor);
  const std::vector<double> truths = values_at(places, truth, executor);
  add_errors([&](std::size_t i) { return results[i] - truths[i]; });
}

Repetition ErrorRuns::repetition_in(const Slice& slice) const {
  if (slice.points.empty()) return {};
  const Eigen::MatrixXd shares = shares_(slice.points, Eigen::indexing::all);
  const auto count = static_cast<double>(shares.rows());
  const auto n = static_cast<double>(runs());
  const Eigen::ArrayXd own = shares.colwise().squaredNorm().transpose() / count;
  if (runs() < 3) return {.total = own.mean()};
  const Eigen::ArrayXd with_others = (shares.transpose() * shares.rowwise().sum()).array() / count - own;
  const Eigen::ArrayXd without_each = (with_others.sum() - 2 * with_others) / ((n - 1) * (n - 2));
  return {.total = own.mean(),
          .repeating = with_others.sum() / (n * (n - 1)),
          .standard_error = std::sqrt((n - 1) * (without_each - without_each.mean()).square().mean())};
}

}  // namespace assay
