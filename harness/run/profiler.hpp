#pragma once

#include "harness/run/supervisor.hpp"

namespace assay {

struct ProfilerOptions {
  std::string tool;  ///< "ncu" or "nsys"
  std::vector<std::string> arguments;
  Path folder;  ///< For the native reports
  Path report;  ///< Which names them, relative to itself
};

/// Checks each case, then runs it in a process of its own under Nsight Compute or Nsight Systems.
class Profiler {
 public:
  /// Throws if the tool is missing.
  Profiler(ProfilerOptions options, std::string device);

  void run(const Plan& plan, const RecordOutcome& record) const;

 private:
  [[nodiscard]] std::vector<std::string> launcher(const Case& planned, const Path& native, const Path& log) const;
  void profile(Experiment experiment, const Case& planned, Json& outcome) const;

  ProfilerOptions options_;
  std::string device_;
  Path program_;
};

/// Each kernel's main counters, from the CSV of ncu's raw page.
Json kernel_counters(std::string_view csv);

/// What went wrong and how to fix it, if ncu's log holds an error.
std::optional<std::string> ncu_obstacle(std::string_view log);

}  // namespace assay
