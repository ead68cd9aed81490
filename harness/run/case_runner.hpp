#pragma once

#include "harness/run/workload.hpp"
#include "harness/support/json.hpp"

namespace assay {

/// Checks and times cases, within a worker. It keeps the last experiment's inputs and reference for the next case.
class CaseRunner {
 public:
  explicit CaseRunner(Device& device) : device_(device), cpu_(open_cpu()) {}

  /// Takes the request that `Supervisor::run` sends, and gives the outcome fields of the case's entry in a report.
  Json run(const Json& request);

 private:
  void run_into(const Json& request, std::vector<CheckResult>& checks, Json& outcome);

  Device& device_;
  std::unique_ptr<Device> cpu_;
  Json experiment_;
  std::unique_ptr<Workload> workload_;
};

}  // namespace assay
