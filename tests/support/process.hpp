#pragma once

#include <sys/types.h>

#include <functional>

#include "harness/support/files.hpp"

namespace assay::test {

using Words = std::vector<std::string>;

struct Outcome {
  int exit = 0;  ///< 128 plus the signal, if one ended it
  std::string out;
  std::string err;
};

/// A program that runs in `folder`, found on PATH. It is killed with the object.
class Process {
 public:
  Process(const Words& command, const Path& folder);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] std::vector<pid_t> children() const;
  Outcome wait();

 private:
  pid_t pid_;
  Descriptor out_, err_;
};

bool is_running(pid_t pid);
bool is_installed(const std::string& program);

/// Polls for up to half a minute.
bool eventually(const std::function<bool()>& holds);

}  // namespace assay::test
