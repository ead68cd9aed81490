#pragma once

#include <optional>

#include "harness/support/files.hpp"

namespace assay {

/// The folders of a gate's two sides. Either may lie inside the other.
struct Checkouts {
  Path candidate, baseline;

  /// From one file's two versions, by the part of their paths that differs. Nothing if they lie in one folder.
  static std::optional<Checkouts> around(const Path& candidates_file, const Path& baselines_file);

  /// Those of the gate whose baseline this process is, if it is one.
  static std::optional<Checkouts> from_environment();

  [[nodiscard]] bool is_candidates(const Path& path) const;
  [[nodiscard]] bool is_baselines(const Path& path) const { return Checkouts{baseline, candidate}.is_candidates(path); }

  /// The baseline's copy of one of the candidate's files or folders, if it has one. An environment's have none.
  [[nodiscard]] std::optional<Path> counterpart_of(const Path& path) const;

  /// NAME=value for each variable that has the baseline's processes look in their own checkout.
  [[nodiscard]] std::vector<std::string> environment() const;
};

}  // namespace assay
