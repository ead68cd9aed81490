#include "harness/compare/ratio.hpp"

#include <boost/math/distributions/students_t.hpp>
#include "harness/measure/statistics.hpp"

namespace assay {
namespace {

constexpr int as_good_as_normal = 1000;

double corrected_quantile(std::size_t cases, int freedom) {
  return student_quantile(0.025 / static_cast<double>(std::max<std::size_t>(cases, 1)), freedom);
}

struct Logarithms {
  int count;
  double mean = 0;
  double squares = 0;  ///< About the mean

  explicit Logarithms(const std::vector<double>& times) : count(static_cast<int>(times.size())) {
    for (const double time : times) mean += std::log(std::max(time, 1.0)) / count;
    for (const double time : times) squares += std::pow(std::log(std::max(time, 1.0)) - mean, 2);
  }
};

constexpr std::size_t least_processes_to_vote = 3;

/// The time of a call in each process, stalls included.
struct MeanTimes {
  std::vector<double> times;
  double error = 0;  ///< Of their logarithm, beyond what their spread shows
};

/// A periodic stall shows in every process, and a hiccup of the machine in few. So the highest and the lowest quarter
/// of the processes' ratios of mean to median are pulled in to the rest (Winsorising), and what remains is spread out
/// again by Yuen's factor, which keeps the interval honest.
MeanTimes mean_times_of(const TimingRecord& timing) {
  MeanTimes means{timing.process_medians_ns};
  const std::size_t count = means.times.size();
  if (count < least_processes_to_vote || timing.process_mean_ratios.size() != count) {
    const double factor = timing.stall_factor();
    for (double& time : means.times) time *= factor;
    // Their number is as uncertain as a count of rare events is.
    if (factor > 1) means.error = std::log(factor) / std::sqrt(static_cast<double>(timing.slow_samples_ns.size()));
    return means;
  }
  std::vector<double> logarithms = timing.process_mean_ratios;
  for (double& each : logarithms) each = std::log(std::max(each, 1e-3));
  std::vector<double> sorted = logarithms;
  std::ranges::sort(sorted);
  const std::size_t outer = (count + 1) / 4;
  for (double& each : logarithms) each = std::clamp(each, sorted[outer], sorted[count - 1 - outer]);
  const double centre = mean_of(logarithms);
  const double spread =
      static_cast<double>(count - 1) / static_cast<double>(std::max<std::size_t>(count - 2 * outer - 1, 1));
  for (std::size_t i = 0; i < count; ++i) means.times[i] *= std::exp(centre + spread * (logarithms[i] - centre));
  return means;
}

/// The host or the device, whichever a loop of calls waits for.
std::optional<TimingRecord> slower_side_of(const TimingRecord& timing) {
  TimingRecord slower{.process_medians_ns = mean_times_of(timing).times};
  std::vector<double>& times = slower.process_medians_ns;
  if (times.size() < least_processes_to_vote) return std::nullopt;
  if (timing.process_host_means_ns.size() == times.size())
    std::ranges::transform(times, timing.process_host_means_ns, times.begin(), std::ranges::max);
  return slower;
}

}  // namespace

double student_quantile(double tail, int freedom) {
  static std::map<std::pair<double, int>, double> known;
  freedom = std::min(freedom, as_good_as_normal);
  const auto [entry, added] = known.try_emplace({tail, freedom});
  if (added) entry->second = quantile(complement(boost::math::students_t(freedom), tail));
  return entry->second;
}

Ratio ratio_of(const TimingRecord& baseline, const TimingRecord& candidate, std::size_t cases) {
  constexpr double timer_step_ns = 32;
  const MeanTimes old_times = mean_times_of(baseline);
  const MeanTimes new_times = mean_times_of(candidate);
  const Logarithms before(old_times.times);
  const Logarithms after(new_times.times);
  int freedom = before.count + after.count - 2;

  // Medians that agree to the last step of the timer don't show that there is no noise.
  const double least_noise = timer_step_ns / 2 / std::exp(std::min(before.mean, after.mean));
  double noise = std::max(std::sqrt((before.squares + after.squares) / std::max(freedom, 1)), least_noise);

  // Very few processes can't measure their noise, though they can contradict the assumption.
  const bool assumed = freedom == 0 || (freedom < 4 && noise <= assumed_process_noise);
  if (assumed) {
    const double widest = std::max(before.count == 1 ? baseline.noise : 0, after.count == 1 ? candidate.noise : 0);
    const double within_process = widest < 1 ? widest / 1.96 : INFINITY;  // As with a single sample
    // The form with three arguments gives NaN for an infinity.
    noise = std::hypot(std::hypot(assumed_process_noise, least_noise), within_process);
    freedom = as_good_as_normal;
  }
  const double error = std::hypot(noise * std::sqrt(1.0 / before.count + 1.0 / after.count),
                                  std::hypot(old_times.error, new_times.error));
  const auto ratio_at = [&](double errors) {
    return std::exp(after.mean - before.mean + (errors == 0 ? 0 : std::clamp(errors * error, -20.0, 20.0)));
  };
  return {ratio_at(0), ratio_at(-corrected_quantile(cases, freedom)), ratio_at(student_quantile(0.05, freedom)),
          assumed};
}

std::optional<Ratio> ratio_with_host_of(const TimingRecord& baseline, const TimingRecord& candidate,
                                        std::size_t cases) {
  // A baseline without the host's times may be from a release that didn't record them.
  if (candidate.process_host_means_ns.empty() || (baseline.host_ns && baseline.process_host_means_ns.empty()))
    return std::nullopt;
  const std::optional<TimingRecord> before = slower_side_of(baseline);
  const std::optional<TimingRecord> after = slower_side_of(candidate);
  return before && after ? std::optional(ratio_of(*before, *after, cases)) : std::nullopt;
}

double process_noise(const std::vector<double>& medians) {
  const Logarithms all(medians);
  return std::sqrt(all.squares / std::max(all.count - 1, 1));
}

double detectable_margin(double noise, int processes, std::size_t cases) {
  const int freedom = 2 * processes - 2;
  return std::expm1((corrected_quantile(cases, freedom) + student_quantile(0.05, freedom)) * noise *
                    std::sqrt(2.0 / processes));
}

}  // namespace assay
