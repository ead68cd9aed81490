// NVML comes with the driver, and some toolkits lack its header, so it is loaded at run time and its few calls are
// declared here. Each returns 0 on success.

#include <dlfcn.h>

#include <array>

#include "assay/kernels/devices.hpp"

namespace assay::kernels {
namespace {

template <class... Arguments>
bool call(void* library, const char* name, Arguments... arguments) {
  auto* function = library != nullptr ? reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name)) : nullptr;
  return function != nullptr && function(arguments...) == 0;
}

void* nvml() {
  static void* const library = [] {
    void* opened = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    return call(opened, "nvmlInit_v2") ? opened : nullptr;
  }();
  return library;
}

template <class Value, class... Arguments>
std::optional<Value> query(const char* name, Arguments... arguments) {
  Value value{};
  return call(nvml(), name, arguments..., &value) ? std::optional(value) : std::nullopt;
}

/// CUDA gives a MIG slice's UUID as it gives a card's, but NVML knows it by another prefix.
std::optional<void*> handle_of(const std::string& uuid) {
  const auto card = query<void*>("nvmlDeviceGetHandleByUUID", uuid.c_str());
  if (card || !uuid.starts_with("GPU-")) return card;
  return query<void*>("nvmlDeviceGetHandleByUUID", ("MIG" + uuid.substr(3)).c_str());
}

std::vector<std::string> throttle_names(std::uint64_t reasons) {
  constexpr std::array<std::pair<std::uint64_t, const char*>, 5> known{{{0x4, "power cap"},
                                                                        {0x8, "hardware slowdown"},
                                                                        {0x20, "temperature (software)"},
                                                                        {0x40, "temperature (hardware)"},
                                                                        {0x80, "power brake"}}};
  std::vector<std::string> names;
  for (const auto& [bit, name] : known) {
    if ((reasons & bit) != 0) names.emplace_back(name);
  }
  return names;
}

}  // namespace

DeviceActivity device_activity(const DeviceProperties& device) {
  constexpr int sm_clock = 1;
  constexpr int memory_clock = 2;
  struct Utilization {
    unsigned gpu, memory;
  };
  struct Memory {
    unsigned version = sizeof(Memory) | 2U << 24;
    std::uint64_t total = 0, reserved = 0, free = 0, used = 0;
  };

  DeviceActivity activity;
  std::array<char, 96> version{};
  if (call(nvml(), "nvmlSystemGetDriverVersion", version.data(), static_cast<unsigned>(version.size()))) {
    activity.driver_version = version.data();
  }
  const auto own = handle_of(device.uuid);
  if (!own) return activity;
  // A MIG slice has its own memory and processes, but shares its card's clocks and power.
  void* const card = query<void*>("nvmlDeviceGetDeviceHandleFromMigDeviceHandle", *own).value_or(*own);
  if (const auto load = query<Utilization>("nvmlDeviceGetUtilizationRates", *own)) activity.busy_percent = load->gpu;
  if (const auto memory = query<Memory>("nvmlDeviceGetMemoryInfo_v2", *own)) activity.used_bytes = memory->used;
  std::array<std::array<std::uint64_t, 3>, 256> entries{};
  if (unsigned count = entries.size();
      call(nvml(), "nvmlDeviceGetComputeRunningProcesses_v3", *own, &count, entries.data())) {
    activity.processes = count;
  }
  activity.sm_clock_mhz = query<unsigned>("nvmlDeviceGetClockInfo", card, sm_clock);
  activity.max_sm_clock_mhz = query<unsigned>("nvmlDeviceGetMaxClockInfo", card, sm_clock);
  activity.memory_clock_mhz = query<unsigned>("nvmlDeviceGetClockInfo", card, memory_clock);
  activity.power_limit_milliwatts = query<unsigned>("nvmlDeviceGetPowerManagementLimit", card);
  activity.throttled_by =
      throttle_names(query<std::uint64_t>("nvmlDeviceGetCurrentClocksThrottleReasons", card).value_or(0));
  return activity;
}

}  // namespace assay::kernels
