#pragma once

// Finding, describing and claiming GPUs. None of it makes a CUDA context.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "assay/kernels/status.hpp"

namespace assay::kernels {

/// Fails, saying why, when there is no usable driver or GPU.
Status device_count(int& count);

struct DeviceProperties {
  std::string name;
  std::string uuid;
  int major = 0;
  int minor = 0;
  int multiprocessors = 0;
  std::size_t memory_bytes = 0;
  std::size_t l2_bytes = 0;
  double peak_bytes_per_second = 0;  ///< From the memory's clock and bus width
};

Status device_properties(int device, DeviceProperties& properties);

/// What the driver's management library says of a GPU right now. A figure is absent where that can't be had.
struct DeviceActivity {
  std::string driver_version;
  std::optional<unsigned> busy_percent;
  std::optional<std::uint64_t> used_bytes;  ///< By processes, not by the driver
  std::optional<unsigned> processes;        ///< That have a compute context
  std::optional<unsigned> sm_clock_mhz;
  std::optional<unsigned> max_sm_clock_mhz;
  std::optional<unsigned> memory_clock_mhz;
  std::optional<unsigned> power_limit_milliwatts;
  std::vector<std::string> throttled_by;
};

DeviceActivity device_activity(const DeviceProperties& device);

enum class WhenLocked { wait, fail };

/// An advisory claim on one GPU, which other processes that use these locks honour. It ends with the object, or with
/// its process however that dies. The lock is a file in $ASSAY_LOCK_DIR, or else /tmp, named by the GPU's UUID, so
/// processes agree on it whatever their CUDA_VISIBLE_DEVICES.
class DeviceLock {
 public:
  DeviceLock() = default;
  DeviceLock(DeviceLock&& other) noexcept { *this = std::move(other); }
  DeviceLock& operator=(DeviceLock&& other) noexcept;
  ~DeviceLock() { release(); }

  /// Gives `Code::unavailable` if another holds it and `when_locked` is `fail`.
  Status acquire(int device, WhenLocked when_locked);
  Status acquire(int device, const std::string& uuid, WhenLocked when_locked);
  void release();

  [[nodiscard]] bool held() const { return descriptor_ >= 0; }
  [[nodiscard]] int device() const { return device_; }

 private:
  int descriptor_ = -1;
  int device_ = -1;
};

/// Locks all of `devices` or none. `locks` follows their order.
Status lock_devices(const std::vector<int>& devices, WhenLocked when_locked, std::vector<DeviceLock>& locks);

/// Locks `count` GPUs that no one else has locked, preferring those with the least load, then the least memory in use.
Status lock_least_busy(int count, WhenLocked when_locked, std::vector<DeviceLock>& locks);

}  // namespace assay::kernels
