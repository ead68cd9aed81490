#pragma once

#include "harness/run/supervisor.hpp"

namespace assay {

/// Runs a plan's cases under compute-sanitizer, and turns its findings into failed checks.
class Sanitizer {
 public:
  /// Throws if the program is missing.
  Sanitizer(std::vector<std::string> tools, std::string device);

  void run(const Plan& plan, const RecordOutcome& record) const;

 private:
  void run_range(const Plan& plan, const std::string& tool, std::size_t first, std::size_t end,
                 std::vector<Json>& outcomes) const;

  std::vector<std::string> tools_;
  std::string device_;
  Path program_;
  TemporaryFolder folder_;
};

/// What a tool's log reports, without its host backtraces; nothing if its summary says that all is well.
std::optional<std::string> sanitizer_findings(std::string_view log);

}  // namespace assay
