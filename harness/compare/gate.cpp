#include "harness/compare/gate.hpp"

namespace assay {

GateResults run_gate(const Measure& measure, const CompareOptions& options, int most_processes) {
  GateResults results;
  std::vector<std::string> undecided;
  for (int processes = 1; processes <= most_processes; ++processes) {
    // The order flips each round, so that a drift in temperature or load falls on both sides alike.
    for (const bool first : {true, false}) {
      const Side side = first == (processes % 2 == 1) ? Side::candidate : Side::baseline;
      (side == Side::baseline ? results.baseline : results.candidate) = measure(side, processes, undecided);
    }
    undecided.clear();
    for (const Comparison comparison = compare(results.baseline, results.candidate, options);
         const CaseComparison& pair : comparison.cases) {
      if (pair.ratio && (processes < least_gate_processes || pair.verdict == Verdict::too_noisy))
        undecided.push_back(pair.id());
    }
    if (undecided.empty()) break;
  }
  return results;
}

}  // namespace assay
