#include "harness/measure/timer.hpp"

#include <benchmark/benchmark.h>

#include "harness/support/clock.hpp"
#include "harness/support/phase.hpp"

namespace assay {
namespace {

class Sampler {
 public:
  Sampler(Device& device, const Subject& subject, Mode mode, double overhead_ns, Timing& timing)
      : device_(device), subject_(subject), mode_(mode), overhead_ns_(overhead_ns), timing_(timing) {}

  /// Without the hold, which would deadlock with the loading of a kernel that has not run before.
  double first_call() { return attempt(false).value_or(0); }

  /// A hold gives up every time if the work synchronises or a profiler serialises launches, but only now and then if
  /// the host was merely slow.
  double next() {
    constexpr int max_discarded = 3;
    while (true) {
      if (const std::optional<double> nanoseconds = attempt(timing_.held)) return *nanoseconds;
      if (++timing_.discarded_samples < max_discarded) continue;
      timing_.held = false;
      timing_.samples_ns.clear();  // They left launch latency out, and the rest won't
      timing_.host_samples_ns.clear();
    }
  }

  double keep_next() {
    const double nanoseconds = next();
    if (timing_.held) timing_.host_samples_ns.push_back(host_ns_);
    return timing_.samples_ns.emplace_back(nanoseconds);
  }

 private:
  std::optional<double> attempt(bool held) {
    Phase::progress();
    set_up_sample(device_, subject_, mode_);
    const int calls = timing_.calls_per_sample;
    const auto nanoseconds = device_.time(
        [&] {
          const double before = host_clock_ns();
          for (int call = 0; call < calls; ++call) subject_.work();
          host_ns_ = (host_clock_ns() - before) / calls;
        },
        held);
    return nanoseconds ? std::optional(std::max(*nanoseconds - overhead_ns_, 0.0) / calls) : std::nullopt;
  }

  [[nodiscard]] double host_clock_ns() const {
    return subject_.own_host_ns ? subject_.own_host_ns() : clock_.seconds() * 1e9;
  }

  Device& device_;
  const Subject& subject_;
  Mode mode_;
  double overhead_ns_;
  Timing& timing_;
  WallClock clock_;
  double host_ns_ = 0;
};

/// Until the medians of two windows in a row agree.
int warm_up(Sampler& sampler, double max_seconds) {
  constexpr std::size_t window = 3;
  constexpr double agreement = 0.01;
  const WallClock clock;
  int samples = 0;
  for (double previous = 0;;) {
    std::vector<double> recent;
    while (recent.size() < window) {
      recent.push_back(sampler.next());
      ++samples;
      if (clock.seconds() > max_seconds) return samples;
    }
    const double median = median_of(recent).value;
    if (std::abs(median - previous) <= agreement * median) return samples;
    previous = median;
  }
}

class StopRule {
 public:
  StopRule(const TimingOptions& options, Timing& timing) : options_(options), timing_(timing) {}

  bool reached() {
    const std::int64_t count = std::ssize(timing_.samples_ns);
    if (count == 2 && std::ranges::min(timing_.samples_ns) > options_.cutoff_ns) return true;
    if (count < options_.min_samples) return false;
    constexpr std::int64_t watched_calls = 128;
    const bool has_seen_enough = count * timing_.calls_per_sample >= watched_calls || count >= options_.max_samples;
    if (!has_seen_enough && clock_.seconds() < options_.watch_seconds) return false;
    if (count >= next_look_) {
      next_look_ = count + 1 + count / 8;  // Sorting after every sample would be quadratic
      if (median_of(timing_.samples_ns).noise() <= options_.precision) return true;
    }
    return count >= options_.max_samples || clock_.seconds() > options_.max_seconds;
  }

 private:
  const TimingOptions& options_;
  const Timing& timing_;
  WallClock clock_;
  std::int64_t next_look_ = 0;
};

class SilentReporter final : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& /*runs*/) override {}
};

/// Has Google Benchmark call `sample` until `enough`.
void drive(const std::function<double()>& sample, const std::function<bool()>& enough) {
  constexpr benchmark::IterationCount plenty = 1'000'000'000;
  std::exception_ptr error;
  const auto loop = [&](benchmark::State& state) {
    while (state.KeepRunning()) {
      try {
        state.SetIterationTime(sample() / 1e9);
        if (!enough()) continue;
      } catch (...) {
        error = std::current_exception();
      }
      state.KeepRunningBatch(plenty - state.iterations());  // The library has no other way to end a loop early
    }
  };
  // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the library owns what it registers.
  benchmark::RegisterBenchmark("case", loop)->UseManualTime()->Iterations(plenty)->Repetitions(1);
  SilentReporter reporter;
  benchmark::RunSpecifiedBenchmarks(&reporter, "case");
  benchmark::ClearRegisteredBenchmarks();
  if (error) std::rethrow_exception(error);
}

void sample_until_precise(const std::function<double()>& sample, const TimingOptions& options, Timing& timing) {
  const Phase phase(Phase::measure);
  StopRule stop(options, timing);
  drive(sample, [&] { return stop.reached(); });
  timing.median = median_of(timing.samples_ns);
  timing.converged = timing.median.noise() <= options.precision;
}

}  // namespace

void set_up_sample(Device& device, const Subject& subject, Mode mode) {
  if (subject.reset) subject.reset();
  if (mode == Mode::cold) device.evict_cache(Device::Eviction::by_writing);
  if (mode == Mode::cold_clean) device.evict_cache(Device::Eviction::by_reading);
}

Timer::Timer(Device& device) : device_(device), alone_(device.sharing(), Need::time) {
  // Without a reset, a hot sample would be a batch of calls.
  const Subject nothing{[] {}, [] {}};
  overhead_ns_ = measure(nothing, Mode::hot, {.min_samples = 31, .max_samples = 31}).median.value;
}

Timing Timer::measure(const Subject& subject, Mode mode, const TimingOptions& options) const {
  return mode == Mode::sustained ? measure_sustained(subject, options) : measure_burst(subject, mode, options);
}

Timing Timer::measure_burst(const Subject& subject, Mode mode, const TimingOptions& options) const {
  Timing timing;
  Sampler sampler(device_, subject, mode, overhead_ns_, timing);
  {
    // Batches are long enough to hide the timer, and short enough to fit the launch queue behind the hold.
    constexpr double batch_nanoseconds = 1e6;
    constexpr double max_calls = 32;
    const Phase phase(Phase::warm_up);
    const double once = std::max(sampler.first_call(), 1.0);
    if (!is_cold(mode) && !subject.reset) {
      timing.calls_per_sample = static_cast<int>(std::clamp(batch_nanoseconds / once, 1.0, max_calls));
    }
    timing.warm_up_samples = warm_up(sampler, options.max_seconds / 4);
  }
  sample_until_precise([&] { return sampler.keep_next(); }, options, timing);
  return timing;
}

/// The device idles only between samples, for a thousandth of their length. No hold can cover that many launches.
Timing Timer::measure_sustained(const Subject& subject, const TimingOptions& options) const {
  constexpr double sample_nanoseconds = 5e7;
  const Timing burst = measure_burst(subject, Mode::hot, options);
  const double call_ns = std::max({burst.median.value, median_of(burst.host_samples_ns).value, 1000.0});
  const int calls = static_cast<int>(std::ceil(sample_nanoseconds / call_ns));
  Timing timing{.calls_per_sample = subject.reset ? 1 : calls,
                .held = false,
                .host_samples_ns = burst.host_samples_ns,  // Under load, a launch waits for room in the queue
                .burst_ns = burst.median.value};
  const Action load = [&] {
    for (int call = 0; call < calls; ++call) {
      if (subject.reset) subject.reset();
      subject.work();
    }
  };
  const auto sample = [&] {
    Phase::progress();
    if (!subject.reset) return device_.time(load, false).value_or(0) / calls;
    load();
    subject.reset();
    return std::max(device_.time(subject.work, false).value_or(0) - overhead_ns_, 0.0);
  };
  {
    const Phase phase(Phase::warm_up);
    for (const WallClock clock; clock.seconds() < options.sustain_seconds; ++timing.warm_up_samples) sample();
  }
  sample_until_precise([&] { return timing.samples_ns.emplace_back(sample()); }, options, timing);
  load();
  timing.under_load = device_.conditions();
  device_.finish();
  return timing;
}

}  // namespace assay
