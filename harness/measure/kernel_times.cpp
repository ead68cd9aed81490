#include "harness/measure/kernel_times.hpp"

#include "harness/support/clock.hpp"
#include "harness/support/phase.hpp"

namespace assay {
namespace {

auto is_same_launch(const KernelTime& wanted) {
  return [&](const KernelTime& other) {
    return other.name == wanted.name && other.grid == wanted.grid && other.block == wanted.block;
  };
}

std::vector<KernelTime> per_call(const std::vector<KernelTime>& launches, int calls) {
  std::vector<KernelTime> kernels;
  std::vector<std::vector<double>> durations;
  for (const KernelTime& launch : launches) {
    const std::size_t index = std::ranges::find_if(kernels, is_same_launch(launch)) - kernels.begin();
    if (index == kernels.size()) {
      kernels.push_back(launch);
      durations.emplace_back();
    }
    durations[index].push_back(launch.median_ns);
  }
  for (std::size_t index = 0; index < kernels.size(); ++index) {
    kernels[index].launches = static_cast<double>(durations[index].size()) / calls;
    kernels[index].median_ns = median_of(durations[index]).value;
  }
  return kernels;
}

}  // namespace

std::vector<KernelTime> time_kernels(Device& device, const Subject& subject, Mode mode, const Action& uncaptured) {
  constexpr int max_calls = 15;
  constexpr double max_seconds = 1;
  // This call bears CUPTI's start, and shows the functions' handles, which a graph's launch hides.
  if (subject.reset) subject.reset();
  const std::vector<KernelTime> direct = device.trace(uncaptured);

  const int calls_per_trace = is_cold(mode) || subject.reset ? 1 : max_calls / 3;
  std::vector<KernelTime> launches;
  int calls = 0;
  for (const WallClock clock; calls < max_calls && clock.seconds() < max_seconds; calls += calls_per_trace) {
    Phase::progress();
    set_up_sample(device, subject, mode);
    const Action batch = [&] {
      for (int call = 0; call < calls_per_trace; ++call) subject.work();
    };
    std::ranges::move(device.trace(batch), std::back_inserter(launches));
  }
  std::vector<KernelTime> kernels = per_call(launches, calls);
  for (KernelTime& kernel : kernels) {
    const auto twin = std::ranges::find_if(direct, is_same_launch(kernel));
    if (twin == direct.end()) continue;
    kernel.local_bytes = twin->local_bytes;
    kernel.occupancy_percent = twin->occupancy_percent;
    kernel.code = twin->code;
  }
  return kernels;
}

}  // namespace assay
