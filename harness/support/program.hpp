#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <vector>

#include "harness/support/files.hpp"

namespace assay {

/// An Assay program: an executable, or the Python package's extension module.
struct Program {
  Path file;
  Path prefix;                           ///< Of its installation
  std::vector<std::string> launcher;     ///< The words that start it, unless it is an executable
  std::vector<std::string> import_path;  ///< Python's, before any plugin adds to it

  /// Makes a child that is as if the launcher had started it with these arguments, but has its imports done. The
  /// others are as for `ChildProcess`. It gives nothing where it can't, and may be empty.
  std::function<std::optional<pid_t>(const std::vector<std::string>& arguments, int input, int output,
                                     bool has_own_group, const std::vector<std::string>& environment)>
      fork_warm;

  /// `location` is where its file can be opened.
  [[nodiscard]] std::vector<std::string> command_at(const Path& location) const {
    return launcher.empty() ? std::vector{location.string()} : launcher;
  }
};

const Program& own_program();

/// For a program that is not this process's executable. It must come before any use.
void set_own_program(Program program);

}  // namespace assay
