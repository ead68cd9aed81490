#include "harness/support/file_lock.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "harness/support/output_file.hpp"

namespace assay {

Path lock_file_of(const Path& file) { return file.parent_path() / ("." + file.filename().string() + ".lock"); }

FileLock::FileLock(const Path& file, Waiting waiting) {
  if (file.empty() || is_stream(file)) return;
  std::error_code ignored;
  const Path target = std::filesystem::weakly_canonical(std::filesystem::absolute(file), ignored);
  std::filesystem::create_directories(target.parent_path(), ignored);
  path_ = lock_file_of(target);
  // Its last holder may have removed the file between this one's opening and locking it.
  for (struct stat status{}; status.st_nlink == 0;) {
    Descriptor lock(open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
    // Unlike flock's, this lock doesn't pass to a forked child, which could outlive the run.
    if (lock.get() < 0 || lockf(lock.get(), waiting == Waiting::yes ? F_LOCK : F_TLOCK, 0) != 0) {
      is_anothers_ = lock.get() >= 0 && (errno == EAGAIN || errno == EACCES);
      held_ = Descriptor();
      return;
    }
    if (fstat(lock.get(), &status) != 0) return;
    held_ = std::move(lock);
  }
}

FileLock::~FileLock() {
  if (held_.get() >= 0) unlink(path_.c_str());
}

}  // namespace assay
