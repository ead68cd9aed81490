#pragma once

#include <memory>

#include "harness/gate/git_export.hpp"
#include "harness/support/program.hpp"

namespace assay {

/// What a gate's older side is made of.
struct Baseline {
  Program program;
  std::vector<Path> plugins;
  std::optional<Path> winners;
  std::optional<Checkouts> checkouts;
  std::shared_ptr<const GitExport> exported;
  bool has_whole_checkout = false;  ///< One was named, so what it lacks is new
  bool has_own_code = false;        ///< False where the user gates a build against itself

  std::vector<Path> projects;  ///< The candidate's
  std::vector<Path> shared;    ///< What the user lets both sides load
  std::string shared_option = "--shared";

  [[nodiscard]] bool is_shared(const Path& file) const;
  /// Whether a file is of one side's project, as opposed to a third party's, and isn't shared.
  [[nodiscard]] bool is_one_sides(const Path& file) const;
};

/// This program and its plugins, with those replaced that `--baseline` names or that lie beside those. Refuses to leave
/// it any of the candidate's plugins.
Baseline baseline_from(const std::vector<std::string>& options, const std::vector<std::string>& shared,
                       const std::vector<Path>& configs);

/// A revision of the repository around a pytest suite.
Baseline baseline_of_tests(const std::string& revision, const Path& project, const std::vector<std::string>& shared);

}  // namespace assay
