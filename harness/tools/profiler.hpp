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

}  // namespace assay
