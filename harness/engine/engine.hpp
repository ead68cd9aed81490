#pragma once

#include "harness/engine/request.hpp"
#include "harness/engine/workload.hpp"

namespace assay {

/// Checks and times cases in this process. It keeps the last experiment's inputs and reference for the next case.
class Engine {
 public:
  explicit Engine(Device& device) : device_(device), cpu_(device.open_host()) {}

  /// A variant's exceptions and CUDA errors end up in the record. Only a separate process can survive its crashes.
  CaseRecord run(const Request& request);

  /// Drops what it keeps, if another process needs the memory.
  void make_room_if_wanted();

 private:
  Device& choose_device(const Request& request);
  void require_affordable(const Request& request, Device& device);
  void run_into(const Request& request, CaseRecord& record);

  Device& device_;
  std::unique_ptr<Device> cpu_;
  std::shared_ptr<const Experiment> experiment_;
  std::unique_ptr<const Declaration> op_;
  std::map<const Device*, std::optional<std::string>> oversize_;  ///< Why the experiment is too large there, if it is
  std::optional<Sharing::Claim> keeping_;
  std::unique_ptr<Workload> workload_;
};

}  // namespace assay
