#pragma once

// An experiment's `params` and `dtype`, as the points that they stand for.

#include "harness/config/experiment.hpp"
#include "harness/support/document.hpp"

namespace assay {

struct SweepPoint {
  Params params;
  std::optional<Node> source;  ///< The object that it came from, for messages
};

/// An object stands for the cross product of its lists, and a list of objects for one such product after another.
/// Refuses more than the limit of cases, given those so far and how many each point makes.
std::vector<SweepPoint> read_sweep(const Node& node, const Declaration& example, double cases_before,
                                   double cases_each);

std::vector<DType> read_dtypes(const Node& node, const Declaration& example);

void require_within_limit(const Node& node, double cases);

}  // namespace assay
