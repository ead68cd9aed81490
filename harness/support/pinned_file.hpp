#pragma once

#include <cstdint>
#include <optional>

#include "harness/support/program.hpp"

namespace assay {

/// Differs once a path names another file, or the file's contents have changed. Empty if there is no such file.
std::string file_stamp(const Path& path);

/// One version of a file, which other processes can reach for as long as the process that pinned it lives.
struct FileVersion {
  std::string path;
  std::string held_at;  ///< Under /proc, which outlasts a rename or removal of `path`
  std::string stamp;

  [[nodiscard]] bool is_in_place() const { return file_stamp(path) == stamp; }

  /// Where to open it. Throws if the file itself has been written over, so that this version is gone.
  [[nodiscard]] Path location() const;
};

/// Holds the file open until this process ends.
FileVersion pin_file(const Path& path);

/// The running program, even if a build has since replaced it.
const FileVersion& pinned_program();

}  // namespace assay
