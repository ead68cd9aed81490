#pragma once

#include "harness/catalog/plugins.hpp"
#include "harness/report/report.hpp"

namespace assay {

/// One side of a gate. It is driven through its command line alone, so that a baseline can be any release. Its report
/// grows beside its final place, so that its relative paths hold there.
class GateSide {
 public:
  GateSide(std::string name, Path report, const Program& program, const std::vector<Path>& plugins,
           std::vector<std::string> environment = {});
  GateSide(const GateSide&) = delete;
  GateSide& operator=(const GateSide&) = delete;
  ~GateSide();

  /// Runs `assay run` with these arguments, going on from the report so far. Throws if that leaves no whole report.
  [[nodiscard]] Report extend(const std::vector<std::string>& arguments) const;

  /// Puts the report in its final place.
  void publish() const;

 private:
  std::string name_;
  Path report_, draft_;
  Program program_;
  std::vector<std::string> environment_;  ///< NAME=value, beyond this process's own
  FileVersion program_file_;
  std::vector<FileVersion> plugins_;
};

}  // namespace assay
