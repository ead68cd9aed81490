#include "harness/compare/ratio.hpp"

#include <boost/math/distributions/students_t.hpp>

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
  const Logarithms before(baseline.process_medians_ns);
  const Logarithms after(candidate.process_medians_ns);
  int freedom = before.count + after.count - 2;

  // Medians that agree to the last step of the timer don't show that there is no noise.
  const double least_noise = timer_step_ns / 2 / std::exp(std::min(before.mean, after.mean));
  double noise = std::max(std::sqrt((before.squares + after.squares) / std::max(freedom, 1)), least_noise);

  // Very few processes can't measure their noise, though they can contradict the assumption.
  const bool assumed = freedom == 0 || (freedom < 4 && noise <= assumed_process_noise);
  if (assumed) {
    const double within_process = freedom == 0 ? std::max(baseline.noise, candidate.noise) / 1.96 : 0;
    noise = std::hypot(assumed_process_noise, least_noise, within_process);
    freedom = as_good_as_normal;
  }
  const double error = noise * std::sqrt(1.0 / before.count + 1.0 / after.count);
  const auto ratio_at = [&](double errors) {
    return std::exp(after.mean - before.mean + std::clamp(errors * error, -20.0, 20.0));
  };
  return {ratio_at(0), ratio_at(-corrected_quantile(cases, freedom)), ratio_at(student_quantile(0.05, freedom)),
          assumed};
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
