#pragma once

#include "harness/report/progress_bar.hpp"
#include "harness/report/report_writer.hpp"
#include "harness/report/table.hpp"
#include "harness/run/crew.hpp"
#include "harness/run/preflight.hpp"

namespace assay {

struct SessionOptions {
  std::vector<std::string> devices{"auto"};
  Path dump;
  Path report;  ///< Empty for none
  std::function<bool(const Case&)> wanted;
  std::string nothing_wanted;  ///< The message if `wanted` accepts no case
  std::optional<Shard> shard;
  bool resume = false;
  std::size_t repeat = 1;                     ///< How many processes time each case
  std::function<bool(const Case&)> repeated;  ///< Empty for all
};

/// One run, from experiments to a report. Whatever can be refused is refused by the constructor, which writes nothing.
class Session {
 public:
  Session(std::vector<Experiment> experiments, SessionOptions options);

  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] const Hashes& given_hashes(std::size_t experiment) const { return given_hashes_[experiment]; }
  [[nodiscard]] std::string device_label() const { return device_.at("label"); }
  [[nodiscard]] Json entry(std::size_t position) const { return writer_->entry(position); }

  /// Checks and times every case that an earlier report doesn't already hold.
  Exit run();

  /// Leaves the cases to `run_cases`, which hands each outcome to the function that it is given.
  Exit run_with(const std::function<void(const RecordOutcome&)>& run_cases);

 private:
  Exit report_on(const std::function<void()>& run_cases);
  void take_cases(Supervisor& supervisor);
  Json run_case(Supervisor& supervisor, const Case& planned);
  void time_again(Supervisor& supervisor, std::size_t position);
  void record(std::size_t position, Json outcome);
  void show_finished();
  [[nodiscard]] Path report_folder() const { return options_.report.parent_path(); }

  SessionOptions options_;
  Plan plan_;
  Json shard_;
  std::vector<Hashes> given_hashes_;
  std::optional<Crew> crew_;
  Json device_;
  Json environment_;
  std::map<std::size_t, Json> earlier_entries_;
  std::map<std::string, int> shrunk_per_variant_;
  std::optional<ReportWriter> writer_;
  Table table_;
  ProgressBar progress_;
  std::size_t taken_ = 0;
  std::size_t shown_ = 0;
};

}  // namespace assay
