#pragma once

#include "harness/driver/supervisor.hpp"

namespace assay {

inline constexpr std::array sanitizer_tools{"memcheck", "racecheck", "initcheck", "synccheck"};

/// Runs a plan's cases under compute-sanitizer, and turns its findings into failed checks.
class Sanitizer {
 public:
  /// Throws if the program is missing.
  Sanitizer(std::vector<std::string> tools, std::string device);

  void run(const Plan& plan, const TakeRecord& take) const;

 private:
  void run_range(const Plan& plan, const std::string& tool, std::size_t first, std::size_t end,
                 std::vector<std::optional<CaseRecord>>& records) const;

  std::vector<std::string> tools_;
  std::string device_;
  Path program_;
  TemporaryFolder folder_;
};

/// What a tool's log reports, without its host backtraces; nothing if its summary says that all is well.
std::optional<std::string> sanitizer_findings(std::string_view log);

}  // namespace assay
