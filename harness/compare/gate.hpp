#pragma once

#include <functional>

#include "harness/compare/comparison.hpp"

namespace assay {

enum class Side { baseline, candidate };

/// Has one more process time `ids` on one side, so that they then have `processes`, and gives that side's whole
/// report. The first process checks and times every case.
using Measure = std::function<Report(Side side, int processes, const std::vector<std::string>& ids)>;

struct GateReports {
  Report baseline;
  Report candidate;
};

/// Interleaves the two sides' processes until every case is decided, or has had `max_processes` a side.
GateReports run_gate(const Measure& measure, const CompareOptions& options, int max_processes);

}  // namespace assay
