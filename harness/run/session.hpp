#pragma once

#include "harness/report/progress_bar.hpp"
#include "harness/report/report_writer.hpp"
#include "harness/report/table.hpp"
#include "harness/run/preflight.hpp"
#include "harness/run/supervisor.hpp"

namespace assay {

struct SessionOptions {
  WorkerOptions worker;
  Path report;  ///< Empty for none
  std::function<bool(const Case&)> wanted;
  std::string nothing_wanted;  ///< The message if `wanted` accepts no case
  bool resume = false;
};

/// One run, from experiments to a report. Whatever can be refused is refused by the constructor, which writes nothing.
class Session {
 public:
  Session(std::vector<Experiment> experiments, SessionOptions options);

  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] const Hashes& given_hashes(std::size_t experiment) const { return given_hashes_[experiment]; }
  [[nodiscard]] std::string device_label() const { return supervisor_->device().at("label"); }

  /// Checks and times every case that an earlier report doesn't already hold.
  Exit run();

  /// Leaves the cases to `run_cases`, which hands each outcome to the function that it is given.
  using Record = std::function<void(std::size_t position, Json outcome)>;
  Exit run_with(const std::function<void(const Record&)>& run_cases);

  /// The report's entry for the case that finished last.
  [[nodiscard]] const Json& last_entry() const { return last_entry_; }

 private:
  void adopt_earlier_report();
  Exit report_on(const std::function<void()>& run_cases);
  void run_case(std::size_t position);
  void record(std::size_t position, Json outcome);
  void show(std::size_t position, const Json& entry);
  [[nodiscard]] Path report_folder() const { return options_.report.parent_path(); }

  SessionOptions options_;
  Plan plan_;
  std::vector<Hashes> given_hashes_;
  std::optional<Supervisor> supervisor_;
  Json environment_;
  std::map<std::size_t, Json> earlier_entries_;
  std::map<std::string, int> shrunk_per_variant_;
  std::optional<ReportWriter> writer_;
  Table table_;
  ProgressBar progress_;
  Json last_entry_;
};

}  // namespace assay
