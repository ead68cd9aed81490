#include "harness/compare/gate.hpp"

namespace assay {

GateReports run_gate(const Measure& measure, const CompareOptions& options, int max_processes) {
  GateReports reports;
  std::map<Side, std::vector<std::string>> undecided;  // A changed default gives one case two ids
  for (int processes = 1; processes <= max_processes; ++processes) {
    // The order flips each round, so that a drift in temperature or load falls on both sides alike.
    const auto [first, second] =
        processes % 2 == 1 ? std::pair(Side::candidate, Side::baseline) : std::pair(Side::baseline, Side::candidate);
    const std::array pending{std::pair(first, measure(first, processes, undecided[first])),
                             std::pair(second, measure(second, processes, undecided[second]))};
    for (const auto& [side, report] : pending)
      (side == Side::baseline ? reports.baseline : reports.candidate) = report();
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

std::map<Side, std::vector<std::string>> ids_to_explain(const GateReports& reports, const CompareOptions& options) {
  std::map<Side, std::vector<std::string>> ids;
  for (const Comparison comparison = compare(reports.baseline, reports.candidate, options);
       const CaseComparison& pair : comparison.cases) {
    if (pair.verdict != Verdict::slower || !pair.candidate->ran_on_gpu()) continue;
    ids[Side::baseline].push_back(pair.baseline->id);
    ids[Side::candidate].push_back(pair.candidate->id);
  }
  return ids;
}

}  // namespace assay
