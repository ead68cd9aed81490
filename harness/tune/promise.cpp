#include "harness/tune/promise.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace assay {
namespace {

struct Observation {
  const Params* configuration;
  double slowness;  ///< The logarithm of its time over the best one
};

/// A configuration that is very slow, or fails, says little more of its neighbours than one that is merely slow.
std::vector<Observation> observations_of(const std::vector<Attempt>& attempts) {
  constexpr double max_slowness = 1;
  constexpr std::size_t max_observations = 200;
  double best_ns = INFINITY;
  for (const Attempt& each : attempts) {
    if (each.is_in_the_running()) best_ns = std::min(best_ns, std::max(each.median_ns.value(), 1.0));
  }
  std::vector<Observation> observations;
  for (const Attempt& each : attempts) {
    const double ratio = each.is_in_the_running() ? std::max(each.median_ns.value() / best_ns, 1.0) : INFINITY;
    observations.push_back({&each.configuration, std::min(std::log(ratio), max_slowness)});
  }
  std::ranges::stable_sort(observations, {}, &Observation::slowness);
  observations.resize(std::min(observations.size(), max_observations));
  return observations;
}

/// A mean over what was tried, in which each knob that differs divides the weight.
double expected_slowness(const Params& configuration, const std::vector<Observation>& observations) {
  constexpr double weight_per_difference = 0.15;
  double sum = 0;
  double weights = 0;
  for (const Observation& each : observations) {
    const int differences =
        std::inner_product(configuration.begin(), configuration.end(), each.configuration->begin(), 0, std::plus(),
                           [](const auto& one, const auto& other) { return one.second == other.second ? 0 : 1; });
    const double weight = std::pow(weight_per_difference, differences);
    sum += weight * each.slowness;
    weights += weight;
  }
  return sum / weights;
}

}  // namespace

void bring_promising_forward(std::vector<Params>& untried, const std::vector<Attempt>& attempts, std::size_t count) {
  constexpr std::size_t least_attempts = 8;
  constexpr std::size_t max_considered = 4096;
  if (attempts.size() < least_attempts) return;
  const std::vector<Observation> observations = observations_of(attempts);
  std::vector<double> expected(std::min(untried.size(), max_considered));
  for (std::size_t i = 0; i < expected.size(); ++i) expected[i] = expected_slowness(untried[i], observations);
  for (std::size_t place = 0; place < std::min(count, expected.size()); ++place) {
    if (place % 4 == 3) continue;
    const std::size_t best =
        std::min_element(expected.begin() + static_cast<std::ptrdiff_t>(place), expected.end()) - expected.begin();
    std::swap(untried[place], untried[best]);
    std::swap(expected[place], expected[best]);
  }
}

}  // namespace assay
