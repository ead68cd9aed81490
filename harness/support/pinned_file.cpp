#include "harness/support/pinned_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "harness/support/failure.hpp"

namespace assay {

std::string file_stamp(const Path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return "";
  return fmt::format("{}:{}:{}:{}.{}", status.st_dev, status.st_ino, status.st_size, status.st_mtim.tv_sec,
                     status.st_mtim.tv_nsec);
}

Path FileVersion::location() const {
  if (is_in_place()) return path;
  if (file_stamp(held_at) == stamp) return held_at;
  throw bad_input("{} was written over during the run, so the build that was checked is gone", path);
}

FileVersion pin_file(const Path& path) {
  const int descriptor = open(path.c_str(), O_PATH | O_CLOEXEC);
  if (descriptor < 0) throw bad_input("{}: {}", path.string(), system_error_text());
  const std::string held_at = fmt::format("/proc/{}/fd/{}", getpid(), descriptor);
  return {std::filesystem::absolute(path), held_at, file_stamp(held_at)};
}

const FileVersion& pinned_program() {
  static const FileVersion program = [] {
    FileVersion version = pin_file(own_program().launcher.empty() ? "/proc/self/exe" : own_program().file);
    version.path = own_program().file;
    return version;
  }();
  return program;
}

}  // namespace assay
