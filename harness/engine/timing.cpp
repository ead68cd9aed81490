#include "harness/engine/timing.hpp"

#include "harness/measure/kernel_times.hpp"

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

Subject subject_of(const GuardedCaller& caller, const Action& graph) {
  Subject subject{graph ? graph : caller.bare_call()};
  if (caller.has_state()) subject.reset = [&] { caller.restore_state(); };
  if (caller.variant().is_in_framework() && !graph) subject.own_host_ns = [&] { return caller.user_function_ns(); };
  return subject;
}

/// A call that waits for the GPU, or runs on the CPU, has no time on the host that stands apart.
std::optional<double> host_ns_of(const Timing& timing, const Device& device) {
  if (!device.is_gpu() || timing.host_samples_ns.empty()) return std::nullopt;
  return std::round(median_of(timing.host_samples_ns).value);
}

}  // namespace

double glance_ns(const GuardedCaller& caller, Mode mode, const Action& graph, double cutoff_ns) {
  const TimingOptions options{.max_seconds = 0, .min_samples = 5, .max_samples = 5, .cutoff_ns = cutoff_ns};
  const Mode brief = mode == Mode::sustained ? Mode::hot : mode;
  return rounded(Timer(caller.device()).measure(subject_of(caller, graph), brief, options).median.value);
}

TimingRecord time_case(const Workload& workload, const GuardedCaller& caller, Mode mode, const Action& graph,
                       const TimingOptions& options) {
  Device& device = caller.device();
  const Timer timer(device);
  const Subject subject = subject_of(caller, graph);
  std::optional<double> prepare_ns;
  if (caller.variant().prepare) prepare_ns = std::round(device.time([&] { caller.prepare(); }, false).value_or(0));

  Timing timing = timer.measure(subject, mode, options);
  Conditions conditions = timing.under_load ? *timing.under_load : device.conditions();
  std::vector<KernelTime> kernels;
  std::string untraced;
  try {
    if (options.kernels) kernels = time_kernels(device, subject, mode, caller.bare_call());
  } catch (const Untraceable& obstacle) {
    untraced = obstacle.what();
  }
  std::ranges::transform(timing.samples_ns, timing.samples_ns.begin(), rounded);
  const Work work = workload.least_work(caller.pass());
  const auto usable = [](double count) { return std::isfinite(count) && count > 0 ? count : 0; };
  std::vector<double> slow = slow_samples(timing);
  const std::int64_t among = slow.empty() ? 0 : std::ssize(timing.samples_ns);
  return {
      .mode = mode,
      .median_ns = rounded(timing.median.value),
      .process_medians_ns = {rounded(timing.median.value)},
      .process_mean_ratios = {std::round(1e4 * mean_of(timing.samples_ns) / std::max(timing.median.value, 1.0)) / 1e4},
      .process_host_means_ns =
          host_ns_of(timing, device) ? std::vector{std::round(mean_of(timing.host_samples_ns))} : std::vector<double>(),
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
      .host_ns = host_ns_of(timing, device),
      .burst_ns = timing.burst_ns ? std::optional(rounded(*timing.burst_ns)) : std::nullopt,
      .kernels = std::move(kernels),
      .untraced = std::move(untraced),
      .sm_clock_mhz = conditions.sm_clock_mhz,
      .memory_clock_mhz = conditions.memory_clock_mhz,
      .throttled_by = std::move(conditions.throttled_by),
      .bytes = usable(work.bytes),
      .operations = usable(work.operations),
      .unit = std::string(name_of(unit_of(work, workload, caller.variant())))};
}

}  // namespace assay
