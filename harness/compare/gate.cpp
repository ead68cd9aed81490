#include "harness/compare/gate.hpp"

namespace assay {

GateReports run_gate(const Measure& measure, const CompareOptions& options, int max_processes) {
  GateReports reports;
  std::map<Side, std::vector<std::string>> undecided;  // A changed default gives one case two ids
  for (int processes = 1; processes <= max_processes; ++processes) {
    // The order flips each round, so that a drift in temperature or load falls on both sides alike.
    for (const bool first : {true, false}) {
      const Side side = first == (processes % 2 == 1) ? Side::candidate : Side::baseline;
      (side == Side::baseline ? reports.baseline : reports.candidate) = measure(side, processes, undecided[side]);
    }
    undecided.clear();
    for (const Comparison comparison = compare(reports.baseline, reports.candidate, options);
         const CaseComparison& pair : comparison.cases) {
      if (!pair.ratio || (processes >= min_gate_processes && pair.verdict != Verdict::too_noisy)) continue;
      undecided[Side::baseline].push_back(pair.baseline->id);
      undecided[Side::candidate].push_back(pair.candidate->id);
    }
    if (undecided.empty()) break;
  }
  return reports;
}

}  // namespace assay
