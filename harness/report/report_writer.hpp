#pragma once

#include "harness/report/report.hpp"
#include "harness/support/clock.hpp"

namespace assay {

/// Keeps a report on disk that is valid at every moment, and complete once it holds every case.
class ReportWriter {
 public:
  /// `head` is the report without its cases. With an empty `file` nothing is saved.
  ReportWriter(Report head, std::size_t case_count);

  /// What is changed here is written with the next save. The config is no longer in it.
  Report& head() {
    unsaved_ = true;
    return head_;
  }

  /// A case that isn't `finished` awaits more processes, and will be added again. A position beyond the end extends the
  /// report.
  void add_case(std::size_t position, CaseRecord record, bool finished = true);
  void drop_case(std::size_t position);
  [[nodiscard]] bool is_finished(std::size_t position) const { return finished_.at(position); }

  void save();
  /// The last save of a run that came to its own end.
  void finish();

  /// Saving after every case would cost the square of their number, so saves are spaced by what they take: the
  /// quicker of the last two, so that one stall of the disk holds no finished case back. A pipe or terminal can't be
  /// written over, and gets nothing from this.
  void save_if_due();

 private:
  std::string key_of(const std::shared_ptr<const LoadedCode>& code);

  Report head_;
  bool is_stream_;
  std::string config_;  ///< As text
  std::map<std::shared_ptr<const LoadedCode>, std::string> code_keys_;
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
