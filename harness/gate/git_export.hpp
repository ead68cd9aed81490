#pragma once

#include "harness/support/checkouts.hpp"

namespace assay {

/// A revision's files, with its submodules', in a temporary folder. The repository and its working tree stay untouched.
class GitExport {
 public:
  /// Of the repository that holds `folder`. Throws if there is none, or it has no such revision.
  GitExport(const std::string& revision, const Path& folder);

  /// The working tree, and the export.
  [[nodiscard]] const Checkouts& checkouts() const { return checkouts_; }

 private:
  void export_tree(const Path& repository, const std::string& commit, const Path& target) const;

  TemporaryFolder scratch_;
  Checkouts checkouts_;
};

}  // namespace assay
