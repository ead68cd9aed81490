#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "assay/kernels/devices.hpp"

namespace assay::kernels {
namespace {

/// Lock files are never removed, since a waiter would then hold a lock on a file that no one else can see.
int open_lock_file(const std::string& uuid) {
  const char* folder = std::getenv("ASSAY_LOCK_DIR");
  const std::string path = std::string(folder != nullptr ? folder : "/tmp") + "/assay-" + uuid + ".lock";
  constexpr int flags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
  const int created = open(path.c_str(), flags | O_CREAT | O_EXCL, 0644);
  if (created >= 0) fchmod(created, 0644);  // Other users must be able to open it, whatever the umask
  return created >= 0 || errno != EEXIST ? created : open(path.c_str(), flags);
}

}  // namespace

DeviceLock& DeviceLock::operator=(DeviceLock&& other) noexcept {
  if (this != &other) {
    release();
    descriptor_ = std::exchange(other.descriptor_, -1);
    device_ = std::exchange(other.device_, -1);
  }
  return *this;
}

Status DeviceLock::acquire(int device, const std::string& uuid, WhenLocked when_locked) {
  release();
  const int file = open_lock_file(uuid);
  if (file < 0)
    return {Status::Code::system_error, "opening the GPU's lock file (see ASSAY_LOCK_DIR)", strerrordesc_np(errno)};
  while (flock(file, LOCK_EX | (when_locked == WhenLocked::fail ? LOCK_NB : 0)) != 0) {
    const int cause = errno;
    if (cause == EINTR) continue;
    close(file);
    if (cause == EWOULDBLOCK) return {Status::Code::unavailable, "DeviceLock::acquire", "the GPU is locked by another"};
    return {Status::Code::system_error, "flock", strerrordesc_np(cause)};
  }
  descriptor_ = file;
  device_ = device;
  return {};
}

void DeviceLock::release() {
  if (held()) close(descriptor_);
  descriptor_ = -1;
  device_ = -1;
}

}  // namespace assay::kernels
