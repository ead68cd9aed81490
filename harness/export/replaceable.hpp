#pragma once

// What a command may write over. An empty path stands for no file, and a pipe or a device holds nothing to lose.

#include "harness/support/file_lock.hpp"

namespace assay {

/// An export can be made again from its reports, so anything may replace it. The other two hold results, and are
/// replaced only by their own kind.
enum class FileKind { exported, report, winners };

bool may_replace(const Path& file, FileKind with);
void require_replaceable(const Path& file, FileKind with);

/// The file that a run will write its report to, which no other run gets meanwhile.
class ReportPlace {
 public:
  /// Refuses a file that another run has. It changes nothing that is there.
  explicit ReportPlace(Path file);

  /// Refuses to replace anything but a report or an export. The cases of an unfinished run, which `--resume` could have
  /// gone on from, move to a file beside it.
  void make_room() const;

 private:
  Path file_;
  FileLock lock_;
};

}  // namespace assay
