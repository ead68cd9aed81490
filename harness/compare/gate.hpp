#pragma once

#include <functional>

#include "harness/compare/comparison.hpp"

namespace assay {

enum class Side { baseline, candidate };
constexpr auto names_of(Side /*side*/) { return std::array{"baseline", "candidate"}; }

/// Has one more process time `ids` on one side, so that they then have `processes`. The first process checks and times
/// every case. It gives a function that waits for that side's whole report, which is called once both sides are asked.
using Measure = std::function<std::function<Report()>(Side side, int processes, const std::vector<std::string>& ids)>;

struct GateReports {
  Report baseline;
  Report candidate;
};

/// Interleaves the two sides' processes until every case is decided, or has had `max_processes` a side.
GateReports run_gate(const Measure& measure, const CompareOptions& options, int max_processes);

/// On each side, the ids of the cases that are slower on a GPU.
std::map<Side, std::vector<std::string>> ids_to_explain(const GateReports& reports, const CompareOptions& options);

}  // namespace assay
