#include "assay/kernels/devices.hpp"

#include <algorithm>
#include <chrono>
#include <numeric>
#include <thread>
#include <tuple>

#include "kernels/runtime/cuda_status.hpp"

namespace assay::kernels {
namespace {

/// As nvidia-smi and NVML spell it.
std::string uuid_text(const cudaUUID_t& uuid) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text = "GPU";
  for (int i = 0; const unsigned char byte : uuid.bytes) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += {digits[byte / 16], digits[byte % 16]};
    ++i;
  }
  return text;
}

Status by_rising_load(std::vector<int>& devices) {
  std::vector<std::tuple<unsigned, std::uint64_t>> loads;
  for (const int device : devices) {
    DeviceProperties properties;
    ASSAY_TRY(device_properties(device, properties));
    const DeviceActivity activity = device_activity(properties);
    loads.emplace_back(activity.busy_percent.value_or(0), activity.used_bytes.value_or(0));
  }
  std::ranges::stable_sort(devices, {}, [&](int device) { return loads[device]; });
  return {};
}

Status try_least_busy(int count, int present, std::vector<DeviceLock>& locks) {
  std::vector<int> devices(present);
  std::iota(devices.begin(), devices.end(), 0);
  if (present > count) ASSAY_TRY(by_rising_load(devices));
  std::vector<DeviceLock> taken;
  for (const int device : devices) {
    DeviceLock lock;
    const Status status = lock.acquire(device, WhenLocked::fail);
    if (status.code() == Status::Code::unavailable) continue;
    ASSAY_TRY(status);
    taken.push_back(std::move(lock));
    if (std::ssize(taken) == count) {
      locks = std::move(taken);
      return {};
    }
  }
  return {Status::Code::unavailable, "lock_least_busy", "other processes hold too many of the GPUs"};
}

}  // namespace

Status device_count(int& count) {
  count = 0;
  int driver = 0;
  ASSAY_TRY(ASSAY_CUDA(cudaDriverGetVersion, &driver));
  if (driver == 0) return {Status::Code::cuda_error, "cudaDriverGetVersion", "no NVIDIA driver is installed"};
  return ASSAY_CUDA(cudaGetDeviceCount, &count);
}

Status device_properties(int device, DeviceProperties& properties) {
  cudaDeviceProp raw{};
  int memory_khz = 0;
  ASSAY_TRY(ASSAY_CUDA(cudaGetDeviceProperties, &raw, device));
  ASSAY_TRY(ASSAY_CUDA(cudaDeviceGetAttribute, &memory_khz, cudaDevAttrMemoryClockRate, device));
  properties.name = raw.name;
  properties.uuid = uuid_text(raw.uuid);
  properties.major = raw.major;
  properties.minor = raw.minor;
  properties.multiprocessors = raw.multiProcessorCount;
  properties.memory_bytes = raw.totalGlobalMem;
  properties.l2_bytes = raw.l2CacheSize;
  properties.peak_bytes_per_second = 2e3 * memory_khz * raw.memoryBusWidth / 8;  // Two transfers per clock
  return {};
}

Status DeviceLock::acquire(int device, WhenLocked when_locked) {
  DeviceProperties properties;
  ASSAY_TRY(device_properties(device, properties));
  return acquire(device, properties.uuid, when_locked);
}

Status lock_devices(const std::vector<int>& devices, WhenLocked when_locked, std::vector<DeviceLock>& locks) {
  std::vector<std::pair<std::string, std::size_t>> order;
  for (const int device : devices) {
    DeviceProperties properties;
    ASSAY_TRY(device_properties(device, properties));
    order.emplace_back(properties.uuid, order.size());
  }
  // Every process takes its locks in one order, so none waits for another that waits for it.
  std::ranges::sort(order);
  if (std::ranges::adjacent_find(order, {}, [](const auto& entry) { return entry.first; }) != order.end()) {
    return {Status::Code::invalid_argument, "lock_devices", "a device is listed twice"};
  }
  std::vector<DeviceLock> taken(devices.size());
  for (const auto& [uuid, index] : order) ASSAY_TRY(taken[index].acquire(devices[index], uuid, when_locked));
  locks = std::move(taken);
  return {};
}

Status lock_least_busy(int count, WhenLocked when_locked, std::vector<DeviceLock>& locks) {
  int present = 0;
  ASSAY_TRY(device_count(present));
  if (count < 1 || count > present) {
    return {Status::Code::invalid_argument, "lock_least_busy", "count must be from 1 to the number of GPUs"};
  }
  while (true) {
    const Status status = try_least_busy(count, present, locks);
    if (status.code() != Status::Code::unavailable || when_locked == WhenLocked::fail) return status;
    std::this_thread::sleep_for(std::chrono::milliseconds(50));  // No system call waits for any of several locks
  }
}

}  // namespace assay::kernels
