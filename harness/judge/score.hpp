#pragma once

// How judged solutions stand against their problems' references.

#include "harness/report/case_record.hpp"

namespace assay {

/// Works out the speed-ups that its judgement lists, from the times that it now has. Without a time it keeps none.
void update_speedups(CaseRecord& record);

/// KernelBench's fast_p: the share of all solutions that are right, and more than p times as fast as the reference.
class Score {
 public:
  void add(const CaseRecord& record);
  /// None unless a case was judged.
  [[nodiscard]] std::vector<std::string> lines() const;

 private:
  std::size_t solutions_ = 0, passed_ = 0;
  std::size_t passed_by_suite_ = 0, failed_here_ = 0, unjudged_here_ = 0, passed_only_here_ = 0;
  std::map<std::string, std::vector<double>, std::greater<>> speedups_;  ///< By baseline, the eager one first
};

Score score_of(const std::vector<CaseRecord>& cases);

}  // namespace assay
