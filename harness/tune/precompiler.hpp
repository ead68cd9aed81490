#pragma once

#include "harness/driver/worker_pool.hpp"

namespace assay {

/// Calls configurations in many processes at once, which fills the caches that compilers keep on disk. Nothing is timed
/// meanwhile.
class Precompiler {
 public:
  /// It has at most `jobs` processes, and fewer if the device's memory won't hold that many of the experiment.
  Precompiler(const OpenedDevice& device, const Experiment& experiment, std::size_t jobs);

  [[nodiscard]] std::size_t size() const { return guests_.size(); }

  /// Works through the requests while `has_time`. Gives the records of those that failed by their own fault.
  std::vector<CaseRecord> failures_among(const std::vector<Request>& requests, const std::function<bool()>& has_time,
                                         const std::function<void()>& while_waiting);

 private:
  WorkerPool guests_;
};

}  // namespace assay
