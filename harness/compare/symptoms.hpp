#pragma once

// What can hold a kernel back, in the words that gates and profiles share.

#include "harness/report/case_record.hpp"
#include "harness/report/stalls.hpp"

namespace assay {

/// What is known of one kernel in a call, from a trace or from counters, by the counters' names.
class Figures {
 public:
  void add(const KernelTime& launch, std::optional<std::int64_t> multiprocessors);
  /// Of one more launch. Counts add up, and rates are those of the longest.
  void add(const KernelCounters& launch);

  /// NaN if it isn't known, so that any comparison with it is false.
  double operator[](const std::string& name) const;
  [[nodiscard]] bool has_counters() const { return values_.contains("instructions"); }

  /// The commonest reason for which its warps wait, or the one that has grown most since `earlier`.
  [[nodiscard]] const Stall* main_stall(const Figures& earlier = {}) const;

 private:
  std::map<std::string, double> values_;
};

/// "bank conflicts (1.5e+05, then 1.6e+08)", if the figures show what has slowed the kernel.
std::optional<std::string> symptom_between(const Figures& before, const Figures& after);

/// "bank conflicts (1.6e+08)", if there are counters.
std::optional<std::string> limiter_of(const Figures& figures);

/// "A, then B", or "A" where they are the same.
std::string then_text(const std::string& before, const std::string& after);

}  // namespace assay
