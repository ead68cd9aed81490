#pragma once

#include <functional>

#include "harness/compare/comparison.hpp"

namespace assay {

enum class Side { baseline, candidate };

/// Has one more process time `ids` on one side, so that they then have `processes`, and gives all of that side's
/// results. The first process checks and times every case.
using Measure = std::function<Results(Side side, int processes, const std::vector<std::string>& ids)>;

struct GateResults {
  Results baseline;
  Results candidate;
};

/// Interleaves the two sides' processes until every case is decided, or has had `most_processes` a side.
GateResults run_gate(const Measure& measure, const CompareOptions& options, int most_processes);

}  // namespace assay
