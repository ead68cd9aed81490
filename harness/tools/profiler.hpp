#pragma once

#include "harness/driver/supervisor.hpp"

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

  void run(const Plan& plan, const TakeRecord& take) const;

 private:
  [[nodiscard]] std::vector<std::string> wrapper(const Case& planned, const Path& native, const Path& log) const;
  void profile(Experiment experiment, const Case& planned, CaseRecord& record) const;

  ProfilerOptions options_;
  std::string device_;
  Path program_;
};

/// Assay's options for ncu, less those that `given` sets itself, and then `given`. Its metrics are added to Assay's.
std::vector<std::string> ncu_options(const std::vector<std::string>& given);

/// Each kernel's main counters, from the CSV of ncu's raw page.
std::vector<KernelCounters> kernel_counters(std::string_view csv);

/// What went wrong and how to fix it, if ncu's log holds an error.
std::optional<std::string> ncu_obstacle(std::string_view log);

}  // namespace assay
