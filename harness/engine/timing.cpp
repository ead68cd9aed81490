#include "harness/engine/timing.hpp"

#include "harness/measure/timer.hpp"

namespace assay {
namespace {

double rounded(double nanoseconds) { return std::round(nanoseconds * 10) / 10; }

}  // namespace

TimingRecord time_case(const Workload& workload, const Launcher& launcher, Mode mode, const Action& graph,
                       const TimingOptions& options) {
  Device& device = launcher.device();
  Subject subject{graph ? graph : launcher.bare_call()};
  if (std::ranges::any_of(launcher.written(), &TensorSpec::is_read))
    subject.reset = [&] { launcher.restore_in_outs(); };
  std::optional<double> prepare_ns;
  if (launcher.variant().prepare) prepare_ns = std::round(device.time([&] { launcher.prepare(); }, false).value_or(0));

  Timing timing = Timer(device).measure(subject, mode, options);
  Conditions conditions = device.conditions();
  std::ranges::transform(timing.samples_ns, timing.samples_ns.begin(), rounded);
  const Work work = workload.least_work(launcher.pass());
  const auto usable = [](double count) { return std::isfinite(count) && count > 0 ? count : 0; };
  return {.mode = mode,
          .median_ns = rounded(timing.median.value),
          .process_medians_ns = {rounded(timing.median.value)},
          .interval_ns = {rounded(timing.median.low), rounded(timing.median.high)},
          .noise = timing.median.noise(),
          .held = timing.held,
          .samples_ns = std::move(timing.samples_ns),
          .converged = timing.converged,
          .calls_per_sample = timing.calls_per_sample,
          .warm_up_samples = timing.warm_up_samples,
          .discarded_samples = timing.discarded_samples,
          .prepare_ns = prepare_ns,
          .sm_clock_mhz = conditions.sm_clock_mhz,
          .memory_clock_mhz = conditions.memory_clock_mhz,
          .throttled_by = std::move(conditions.throttled_by),
          .bytes = usable(work.bytes),
          .operations = usable(work.operations),
          .unit = work.unit == Work::Unit::binary ? "binary" : "f32"};
}

}  // namespace assay
