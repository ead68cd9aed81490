#pragma once

#include "harness/support/files.hpp"

namespace assay {

/// Keeps other processes from a file that is replaced as a whole. It locks a hidden file beside it, which it removes
/// again. Where that can't be made or the file system has no locks, it holds nothing and stops nobody.
class FileLock {
 public:
  enum class Waiting { no, yes };

  FileLock(const Path& file, Waiting waiting);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

  [[nodiscard]] bool is_anothers() const { return is_anothers_; }

 private:
  Path path_;
  Descriptor held_;
  bool is_anothers_ = false;
};

Path lock_file_of(const Path& file);

}  // namespace assay
