#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <utility>

#include "assay/kernels/devices.hpp"
#include "kernels/runtime/lock_file.hpp"

namespace assay::kernels {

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
    return {Status::Code::system_error, "opening the GPU's lock file (see ASSAY_LOCK_DIR)", strerror(errno)};
  while (flock(file, LOCK_EX | (when_locked == WhenLocked::fail ? LOCK_NB : 0)) != 0) {
    const int cause = errno;
    if (cause == EINTR) continue;
    close(file);
    if (cause == EWOULDBLOCK) return {Status::Code::unavailable, "DeviceLock::acquire", "the GPU is locked by another"};
    return {Status::Code::system_error, "flock", strerror(cause)};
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
