#pragma once

// Brings some elements of an output to the host, wherever it lies.

#include "harness/bounds/bound.hpp"
#include "harness/bounds/comparison_tasks.hpp"

namespace assay {

using Places = std::vector<std::int64_t>;

/// All of them, or one from each of `max_count` equal stretches.
Places places_among(std::int64_t count, std::int64_t max_count = model::max_points);

/// Only those that are compared.
std::vector<Point> points_at(const Places& places, const Tensor& got, const Tensor& truth, const Bound& bound,
                             const Executor& executor);

/// Of the bound alone. It looks at every element, since a sample may miss the few large ones that decide it.
/// It is a pass of its own because a case needs it once, and compares many times.
double resolution_of(const Tensor& got, const Tensor& truth, const Bound& bound, const Executor& executor);

Places places_of(const std::vector<Point>& points);
std::vector<double> values_at(const Places& places, const Tensor& values, const Executor& executor);

}  // namespace assay
