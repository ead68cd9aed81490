#pragma once

#include "harness/report/report.hpp"
#include "harness/support/clock.hpp"

namespace assay {

/// Keeps a report on disk that is valid at every moment, and complete once it holds every case.
class ReportWriter {
 public:
  /// `head` is the report without its cases. With an empty `file` nothing is saved.
  ReportWriter(Report head, std::size_t case_count);

  /// A case that isn't `finished` awaits more processes, and will be added again.
  void add_case(std::size_t position, const CaseRecord& record, bool finished = true);
  [[nodiscard]] bool is_finished(std::size_t position) const { return finished_.at(position); }

  void save();

  /// Saving after every case would cost the square of their number, so saves are spaced by what they take: the
  /// quicker of the last two, so that one stall of the disk holds no finished case back. A pipe or terminal can't be
  /// written over, and gets nothing from this.
  void save_if_due();

 private:
  Path path_;
  bool is_stream_;
  bool may_be_complete_;
  std::string members_;  ///< Those between "complete" and "cases"
  std::vector<std::string> cases_;
  std::vector<bool> finished_;
  bool unsaved_ = true;
  double last_save_seconds_ = 0;
  double earlier_save_seconds_ = 0;
  WallClock since_save_;
};

/// To its `file`.
void write_report(Report report);

}  // namespace assay
