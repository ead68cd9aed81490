#pragma once

// What `assay judge` adds to a case.

#include "harness/report/timing_record.hpp"

namespace assay {

/// The checks on one kind of data.
struct Trial {
  std::string name, status, reason;
  Leftovers leftovers;
};

/// The problem's own reference, run one way, and how many times as fast the solution is.
struct Speedup {
  std::string over;
  std::optional<TimingRecord> timing;  ///< The reference's
  std::string reason;                  ///< Why there is none
  double value = 0, low = 0, high = 0;
  Leftovers leftovers;

  [[nodiscard]] std::string text() const;
};

struct Judgement {
  std::string suite;
  std::optional<bool> suite_passes;  ///< Absent where the suite's rule could not be applied
  std::string suite_reason;
  std::string difference;  ///< Why the two verdicts differ, if they do
  std::vector<Trial> trials;
  std::vector<Speedup> speedups;
  Leftovers leftovers;

  /// "pass", "fail" or "none".
  [[nodiscard]] std::string suite_verdict() const;
  /// The suite's verdict, the difference and the speed-ups, a line for each.
  [[nodiscard]] std::vector<std::string> notes() const;
};

}  // namespace assay
