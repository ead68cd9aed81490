#pragma once

#include <sys/types.h>

#include "harness/run/channel.hpp"

namespace assay {

/// A child process with a channel on its standard input. It is killed with the object, or when the driver dies.
class WorkerProcess {
 public:
  explicit WorkerProcess(const std::vector<std::string>& command);
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess() { reap(0); }

  Channel& channel() { return *channel_; }

  /// Waits this long for the process to end, then kills it. Says how it ended.
  std::string reap(double patience_seconds);

 private:
  pid_t pid_ = -1;
  std::optional<Channel> channel_;
};

}  // namespace assay
