#pragma once

#include <sys/types.h>

#include <optional>

#include "harness/support/files.hpp"

namespace assay {

/// A program that this one started. It is killed with the object, or when the thread that started it dies.
class ChildProcess {
 public:
  /// `input` and `output` become its standard input and output. Its standard error is this program's.
  ChildProcess(const std::vector<std::string>& command, int input, int output);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess() { reap(0); }

  /// Waits this long for it to end, then kills it. Says how it ended.
  std::string reap(double patience_seconds);

  /// Absent until it has exited by itself.
  [[nodiscard]] std::optional<int> exit_code() const;
  bool is_running();

 private:
  pid_t pid_ = -1;
  std::optional<int> status_;
};

struct Finished {
  std::optional<int> exit_code;
  std::string ending;
  std::string output;
};

/// Runs a program to its end, unless this one is interrupted first.
Finished run_program(const std::vector<std::string>& command);

}  // namespace assay
