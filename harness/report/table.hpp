#pragma once

#include <map>

#include "harness/support/failure.hpp"
#include "harness/support/files.hpp"
#include "harness/support/json.hpp"

namespace assay {

/// Prints a report's cases to standard output as they finish, and sums them up.
class Table {
 public:
  /// `no_gpu` says why a GPU was looked for and not used. `report` is where failures can be replayed from, if anywhere.
  void begin(const Json& environment, const std::string& no_gpu, const Path& report);
  static void heading(const std::string& text);
  void row(const Json& entry, std::string_view mode);

  /// Prints the summary, and returns the exit code that the rows call for.
  [[nodiscard]] Exit end() const;

 private:
  void notes(const Json& entry) const;

  Path report_;
  bool gpu_ran_ = false;
  std::map<std::string, std::size_t> statuses_;
  Exit exit_ = Exit::ok;
};

}  // namespace assay
