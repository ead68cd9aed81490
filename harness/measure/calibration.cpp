#include "harness/measure/calibration.hpp"

#include <fmt/format.h>

#include "harness/measure/timer.hpp"

namespace assay {
namespace {

double median_ns(const Timer& timer, const Action& work, Mode mode) {
  return timer.measure({work}, mode, {.max_seconds = 0.01, .min_samples = 5}).median.value;
}

Ceilings measure_ceilings(Device& device, const Timer& timer) {
  // Smaller only where the device can't spare two buffers of this size.
  std::size_t bytes = std::size_t{1} << 30;
  while (bytes > device.free_bytes() / 3) bytes /= 2;
  const auto source = device.allocate(bytes);
  const auto target = device.allocate(bytes);
  if (device.is_gpu()) {
    // Memory draws less power, and may run faster, on constant data.
    device.generate({source.get(), DType::f32, {static_cast<std::int64_t>(bytes / sizeof(float))}}, {}, 0, 0);
  } else {
    device.fill(source.get(), 1, bytes);
  }

  double fastest = INFINITY;
  for (const Action& copy : device.copiers(target.get(), source.get(), bytes)) {
    fastest = std::min(fastest, median_ns(timer, copy, Mode::cold));
  }
  Ceilings ceilings{.copy_gb_s = 2 * static_cast<double>(bytes) / fastest, .copy_bytes = bytes};
  for (const ArithmeticCeiling& ceiling : arithmetic_ceilings) {
    if (const KnownLoad load = device.arithmetic_load(ceiling.unit); load.operations > 0)
      ceilings.*ceiling.gop_s = load.operations / median_ns(timer, load.queue, Mode::hot);
  }
  return ceilings;
}

TimerReadings measure_timer(Device& device, const Timer& timer) {
  const auto reading = [&](std::int64_t nanoseconds) {
    return std::round(median_ns(
        timer, [&] { device.spin(nanoseconds); }, Mode::cold));
  };
  TimerReadings readings{.empty_launch_ns = reading(0), .overhead_ns = std::round(timer.overhead_ns())};
  for (const std::int64_t nanoseconds : {5'000, 50'000, 500'000, 5'000'000}) {
    readings.known_durations.push_back({nanoseconds, reading(nanoseconds)});
  }
  return readings;
}

}  // namespace

Calibration calibrate(Device& device) {
  const Timer timer(device);
  return {measure_ceilings(device, timer), measure_timer(device, timer)};
}

std::map<std::string, double> time_loads(Device& device) {
  const Timer timer(device);
  std::map<std::string, double> medians;
  for (const std::size_t mebibytes : {8, 128}) {
    const std::size_t bytes = mebibytes << 20;
    const auto source = device.allocate(bytes);
    const auto target = device.allocate(bytes);
    device.fill(source.get(), 1, bytes);
    const Action copy = device.copiers(target.get(), source.get(), bytes).back();
    medians[fmt::format("copying {} MiB", mebibytes)] =
        timer.measure({copy}, Mode::cold, {.max_seconds = 0.025}).median.value;
  }
  if (device.is_gpu())
    medians["multiply-adds"] = median_ns(timer, device.arithmetic_load(Work::Unit::f32).queue, Mode::hot);
  return medians;
}

}  // namespace assay
