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
  void heading(const std::string& text) const;
  void row(const Json& entry, std::string_view mode);

  /// Prints the summary, and returns the exit code that the rows call for.
  [[nodiscard]] Exit end() const;

 private:
  [[nodiscard]] std::string painted(std::string_view text, std::string_view status) const;
  void notes(const Json& entry) const;

  Path report_;
  bool colour_ = false;
  bool gpu_ran_ = false;
  std::map<std::string, std::size_t> statuses_;
  std::map<Exit, std::size_t> exits_;
};

}  // namespace assay
