#pragma once

#include "harness/engine/request.hpp"

namespace assay {

/// Where cases run: in an `Engine` of this process, or in a worker's.
struct CaseRunner {
  std::function<CaseRecord(const Request&)> run;
  /// Has the next case start in a new process. Empty where there is only the caller's own.
  std::function<void()> restart;
};

/// Takes a plan's cases in order, for the program and for a call from Python alike.
class CaseLoop {
 public:
  struct Options {
    Task task = Task::check;
    Path dump;
    bool shrinks = true;
    bool watches_for_stalls = false;
    bool stops_at_failure = false;
    Path report_folder;  ///< To which a shrunk config's paths are relative
  };

  struct Host {
    /// Whether to run the case at this position. It is asked of every case.
    std::function<bool(std::size_t position)> wants = [](std::size_t /*position*/) { return true; };
    std::function<void(std::size_t position, const Request&, CaseRecord)> take;
  };

  CaseLoop(const Plan& plan, Options options) : plan_(plan), options_(std::move(options)) {}

  /// Runs what no other runner has taken. An experiment's cases share a reference, so they all go to one.
  void run(const CaseRunner& runner, const Host& host);

 private:
  void add_shrunk_config(const CaseRunner& runner, const Case& planned, CaseRecord& record);

  const Plan& plan_;
  Options options_;
  std::size_t taken_ = 0;
  std::map<std::string, int> shrunk_per_variant_;
};

}  // namespace assay
