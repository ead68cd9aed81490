#include "harness/engine/timing.hpp"

#include "harness/measure/timer.hpp"

namespace assay {
namespace {

double rounded(double nanoseconds) { return std::round(nanoseconds * 10) / 10; }

/// The samples that took over twice the median, if they add much to the mean. A single one must double it.
std::vector<double> slow_samples(const Timing& timing) {
  constexpr double least_delay_ns = 10'000;
  const double median = timing.median.value;
  std::vector<double> slow;
  double delay = 0;
  for (const double sample : timing.samples_ns) {
    if (sample <= median + std::max(median, least_delay_ns)) continue;
    slow.push_back(sample);
    delay += sample - median;
  }
  const double share = delay / (median * static_cast<double>(timing.samples_ns.size()));
  return share >= (slow.size() > 1 ? 0.25 : 1) ? slow : std::vector<double>();
}

Work::Unit unit_of(const Work& work, const Workload& workload, const VariantSpec& variant) {
  if (work.unit != Work::Unit::f32) return work.unit;
  if (const auto compute = workload.experiment().arithmetic_of(variant).compute) return traits_of(*compute).unit;
  std::optional<Compute> narrowest;
  bool has_bytes = false;
  for (const TensorSpec* input : workload.op().inputs(Pass::forward)) {
    if (is_float(input->type)) narrowest = std::max(narrowest, rounding_of(input->type).compute);
    has_bytes = has_bytes || input->type == DType::i8;
  }
  if (has_bytes && narrowest <= Compute::f32) return Work::Unit::int8;
  return traits_of(narrowest.value_or(Compute::f32)).unit;
}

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
  std::vector<double> slow = slow_samples(timing);
  const std::int64_t among = slow.empty() ? 0 : std::ssize(timing.samples_ns);
  return {.mode = mode,
          .median_ns = rounded(timing.median.value),
          .process_medians_ns = {rounded(timing.median.value)},
          .interval_ns = {rounded(timing.median.low), rounded(timing.median.high)},
          .noise = timing.median.noise(),
          .held = timing.held,
          .slow_samples_ns = std::move(slow),
          .slow_samples_among = among,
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
          .unit = std::string(name_of(unit_of(work, workload, launcher.variant())))};
}

}  // namespace assay
