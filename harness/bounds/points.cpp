#include "harness/bounds/points.hpp"

#include <span>

namespace assay {
namespace {

OwnedTensor placed(const Places& places, const Executor& executor) {
  OwnedTensor indices = executor.zeros(DType::i64, {std::ssize(places)});
  executor.copy(indices, places.data());
  return indices;
}

}  // namespace

Places places_among(std::int64_t count, std::int64_t max_count) {
  const std::int64_t stride = (count + max_count - 1) / max_count;
  Places places;
  for (std::int64_t first = 0; first < count; first += stride)
    places.push_back(first + static_cast<std::int64_t>(scramble(first) % std::min(stride, count - first)));
  return places;
}

std::vector<Point> points_at(const Places& places, const Tensor& got, const Tensor& truth, const Bound& bound,
                             const Executor& executor) {
  if (places.empty()) return {};
  const OwnedTensor indices = placed(places, executor);
  OwnedTensor read = executor.zeros(DType::u8, {indices.size(), sizeof(Point)});
  executor.for_each(indices.size(), ReadPoints{static_cast<Point*>(read.data()),
                                               indices.data<std::int64_t>(),
                                               {got, truth, bound, rounding_of(got.dtype()).max}});
  read = executor.to_host(read);
  std::vector<Point> points;
  points.reserve(places.size());
  std::ranges::copy_if(std::span(static_cast<Point*>(read.data()), places.size()), std::back_inserter(points),
                       &Point::is_compared);
  return points;
}

double resolution_of(const Tensor& got, const Tensor& truth, const Bound& bound, const Executor& executor) {
  return executor.fold(got.size(), FindResolution{{got, truth, bound, rounding_of(got.dtype()).max}}).least;
}

Places places_of(const std::vector<Point>& points) {
  Places places(points.size());
  std::ranges::transform(points, places.begin(), &Point::index);
  return places;
}

std::vector<double> values_at(const Places& places, const Tensor& values, const Executor& executor) {
  if (places.empty()) return {};
  const OwnedTensor found = executor.to_host(executor.changed(placed(places, executor), ValueAt{values}));
  return {found.data<double>(), found.data<double>() + found.size()};
}

}  // namespace assay
