#pragma once

// Says where an output is wrong, in terms of its axes.

#include "harness/bounds/points.hpp"
#include "harness/report/check_result.hpp"

namespace assay {

/// What is known of one axis: some of its indices in rising order, and whether each has a wrong element.
struct AxisEvidence {
  std::string name;  ///< As in "along rows"
  std::int64_t length = 0;
  Places indices;
  std::vector<bool> is_wrong;
};

struct AxisPattern {
  std::optional<AxisSpan> span;  ///< Absent if the wrong indices are all of them, or irregular
  std::string words;             ///< Empty if they are all of them
  double share = 1;              ///< Of the axis, that the description covers
};

AxisPattern pattern_along(const AxisEvidence& axis);

/// The size's name if the op gave it one, or else "axis 2".
std::string axis_name(const Declaration& op, const TensorSpec& tensor, int axis);

/// Fills in `spans` and `where`. `is_wrong` has a byte for each element, in host memory. Its first axis holds only
/// `sampled_rows`, unless those are empty.
void locate(const Tensor& is_wrong, const Declaration& op, const TensorSpec& output, const Places& sampled_rows,
            Diagnosis& diagnosis);

ErrorMap map_of(const Tensor& is_wrong, const TensorSpec& output);

/// Up to `max_count` of the wrong elements, spread over all of them.
Places wrong_places(const Tensor& is_wrong, std::int64_t max_count);

}  // namespace assay
