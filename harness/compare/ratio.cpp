#include "harness/compare/ratio.hpp"

#include <numbers>
#include <numeric>

namespace assay {
namespace {

constexpr int as_good_as_normal = 1000;

/// Abramowitz and Stegun 26.7.3 and 26.7.4: a finite series in the angle whose tangent is t / sqrt(freedom).
double student_tail(double angle, int freedom) {
  const double cosine = std::cos(angle);
  double sum = 0;
  double term = freedom % 2 == 0 ? 1 : cosine;
  for (int power = freedom % 2; power <= freedom - 2; power += 2) {
    sum += term;
    term *= cosine * cosine * (power + 1) / (power + 2);
  }
  sum *= std::sin(angle);
  return (1 - (freedom % 2 == 0 ? sum : 2 * (angle + sum) / std::numbers::pi)) / 2;
}

double corrected_quantile(std::size_t cases, int freedom) {
  return student_quantile(0.025 / static_cast<double>(std::max<std::size_t>(cases, 1)), freedom);
}

/// One side's logarithms, for Yuen's test: a few wild processes at either end count only as much as their neighbours.
struct Trimmed {
  double mean = 0;
  double squares = 0;
  int kept = 0;

  explicit Trimmed(std::vector<double> logs, int per_cut = 6) {
    for (double& value : logs) value = std::log(std::max(value, 1.0));
    std::ranges::sort(logs);
    const auto cut = std::ssize(logs) / per_cut;
    kept = static_cast<int>(std::ssize(logs) - 2 * cut);
    mean = std::accumulate(logs.begin() + cut, logs.end() - cut, 0.0) / kept;
    std::fill_n(logs.begin(), cut, logs[cut]);
    std::fill_n(logs.rbegin(), cut, logs[cut + kept - 1]);
    const double centre = std::accumulate(logs.begin(), logs.end(), 0.0) / static_cast<double>(logs.size());
    for (const double value : logs) squares += (value - centre) * (value - centre);
  }
};

}  // namespace

double student_quantile(double tail, int freedom) {
  static std::map<std::pair<double, int>, double> known;
  freedom = std::min(freedom, as_good_as_normal);
  const auto [entry, added] = known.try_emplace({tail, freedom});
  if (!added) return entry->second;
  double low = 0;
  double high = std::numbers::pi / 2;
  for (int step = 0; step < 60; ++step)
    (student_tail((low + high) / 2, freedom) > tail ? low : high) = (low + high) / 2;
  return entry->second = std::tan(low) * std::sqrt(freedom);
}

Ratio ratio_of(const CaseTiming& baseline, const CaseTiming& candidate, std::size_t cases) {
  constexpr double timer_step_ns = 32;
  const Trimmed before(baseline.process_medians_ns);
  const Trimmed after(candidate.process_medians_ns);
  const int freedom = before.kept + after.kept - 2;

  // Medians that agree to the last step of the timer don't show that there is no noise.
  const double least_noise = timer_step_ns / 2 / std::exp(std::min(before.mean, after.mean));
  const double noise = std::max(std::sqrt((before.squares + after.squares) / std::max(freedom, 1)), least_noise);
  double reach = freedom > 0 ? corrected_quantile(cases, freedom) * noise : INFINITY;

  // Very few processes can't measure their noise, though they can contradict the assumption.
  const bool assumed = freedom == 0 || (freedom < 4 && noise <= assumed_process_noise);
  if (assumed) {
    const double within_process = freedom == 0 ? std::max(baseline.noise, candidate.noise) / 1.96 : 0;
    reach =
        corrected_quantile(cases, as_good_as_normal) * std::hypot(assumed_process_noise, least_noise, within_process);
  }
  reach = std::min(reach * std::sqrt(1.0 / before.kept + 1.0 / after.kept), 20.0);
  const double centre = after.mean - before.mean;
  return {std::exp(centre), std::exp(centre - reach), std::exp(centre + reach), assumed};
}

double process_noise(const std::vector<double>& medians) {
  const Trimmed all(medians, INT32_MAX);
  return std::sqrt(all.squares / std::max(all.kept - 1, 1));
}

double detectable_margin(double noise, int processes, std::size_t cases) {
  const int freedom = 2 * Trimmed(std::vector<double>(processes)).kept - 2;
  return std::expm1((corrected_quantile(cases, freedom) + student_quantile(0.05, freedom)) * noise *
                    std::sqrt(2.0 / processes));
}

}  // namespace assay
