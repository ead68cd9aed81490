#include "harness/history/changes.hpp"

#include <algorithm>
#include <cmath>
#include <span>

namespace assay {
namespace {

constexpr std::size_t short_series = 8;

double middle_of(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

/// From the differences between neighbours, of which steps and spikes spoil few.
double noise_of(const std::vector<double>& values, const ChangeOptions& options) {
  if (values.size() < 4) return std::max(options.least_noise, options.assumed_noise);
  constexpr double deviations_per_median_difference = 1.048;
  std::vector<double> differences;
  for (std::size_t i = 1; i < values.size(); ++i) differences.push_back(values[i] - values[i - 1]);
  // A series that rises at nearly every commit owes its differences to that, and not to noise.
  const auto rises = std::ranges::count_if(differences, [](double each) { return each > 0; });
  const double drift = 4 * rises > 3 * std::ssize(differences) ? middle_of(differences) : 0;
  for (double& each : differences) each = std::abs(each - drift);
  const double shown = deviations_per_median_difference * middle_of(std::move(differences));
  if (values.size() >= short_series) return std::max(shown, options.least_noise);
  // In a short one, steps may make up most of the differences.
  return std::max({std::min(shown, options.large_change / 5), options.least_noise, options.assumed_noise});
}

/// Pulls each point towards the median of its neighbourhood, which a spike of one or two points doesn't move and a step
/// doesn't blur. An end has no neighbours on one side, and stays if it lies further out than any spike has. So does
/// a large rise at the newest end, which an old spike must not excuse.
std::vector<double> without_spikes(const std::vector<double>& values, double noise, double large_change) {
  const std::size_t count = values.size();
  std::vector<double> calm = values;
  if (count < 4) return calm;
  const double reach = 2.5 * noise;
  double largest_spike = 0;
  for (std::size_t i = 1; i + 1 < count; ++i) {
    const std::size_t side = std::min({i, count - 1 - i, std::size_t{2}});
    const double usual = middle_of({&values[i - side], &values[i + side] + 1});
    calm[i] = std::clamp(values[i], usual - reach, usual + reach);
    largest_spike = std::max(largest_spike, std::abs(values[i] - usual));
  }
  for (const auto& [end, first_inside] : {std::pair<std::size_t, std::size_t>(0, 1), {count - 1, count - 3}}) {
    const double usual = middle_of({values[end], calm[first_inside], calm[first_inside + 1]});
    const bool is_large_rise = end > 0 && values[end] - usual >= large_change;
    if (!is_large_rise && std::abs(values[end] - usual) < 1.5 * largest_spike)
      calm[end] = std::clamp(values[end], usual - reach, usual + reach);
  }
  return calm;
}

/// The best level or line through a stretch of points.
struct Fit {
  double cost = 0;
  double mean = 0, slope = 0;
};

class Fitter {
 public:
  Fitter(const std::vector<double>& values, double penalty) : penalty_(penalty), sums_(1) {
    for (double i = 0; const double value : values) {
      const double y = value - values.front();
      sums_.push_back({sums_.back().y + y, sums_.back().yy + y * y, sums_.back().iy + i++ * y});
    }
  }

  /// Each level and each slope costs the penalty.
  [[nodiscard]] Fit between(std::size_t first, std::size_t end) const {
    const auto count = static_cast<double>(end - first);
    const double sum = sums_[end].y - sums_[first].y;
    const Fit level{sums_[end].yy - sums_[first].yy - sum * sum / count + penalty_, sum / count};
    if (end - first < short_series) return level;
    const double covariance = sums_[end].iy - sums_[first].iy - static_cast<double>(first + end - 1) / 2 * sum;
    const double slope = covariance / (count * (count * count - 1) / 12);
    const double gain = slope * covariance - penalty_;
    return gain > 0 ? Fit{level.cost - gain, level.mean, slope} : level;
  }

 private:
  struct Sums {
    double y = 0, yy = 0, iy = 0;
  };

  double penalty_;
  std::vector<Sums> sums_;
};

/// Splits the series into the stretches that cost least, and returns where each starts.
std::vector<std::size_t> fit_levels(const std::vector<double>& values, double penalty, std::vector<double>& levels) {
  const Fitter fitter(values, penalty);
  std::vector<double> costs(values.size() + 1, INFINITY);
  std::vector<std::size_t> last_start(costs.size());
  costs[0] = 0;
  for (std::size_t end = 1; end < costs.size(); ++end) {
    for (std::size_t first = 0; first < end; ++first) {
      if (costs[first] + penalty >= costs[end]) continue;
      const double cost = costs[first] + fitter.between(first, end).cost;
      if (cost >= costs[end]) continue;
      costs[end] = cost;
      last_start[end] = first;
    }
  }
  std::vector<std::size_t> starts;
  levels.resize(values.size());
  for (std::size_t end = values.size(); end > 0; end = starts.back()) {
    const std::size_t first = starts.emplace_back(last_start[end]);
    const Fit fit = fitter.between(first, end);
    const double centre = static_cast<double>(first + end - 1) / 2;
    for (std::size_t i = first; i < end; ++i)
      levels[i] = values.front() + fit.mean + fit.slope * (static_cast<double>(i) - centre);
  }
  std::ranges::reverse(starts);
  return starts;
}

/// Slopes, and steps too small to count alone, between two steps that do count.
void add_drift(std::size_t first, std::size_t end, double least_change, Trend& trend) {
  const std::vector<double>& levels = trend.levels;
  const double now = levels[end - 1];
  const auto [lowest, highest] = std::ranges::minmax(std::span(levels).subspan(first, end - first));
  const double before = now - lowest >= least_change ? lowest : highest;
  if (std::abs(now - before) < least_change) return;
  Change drift{.kind = Change::Kind::drift, .first = end - 1, .last = end - 1, .before = before, .after = now};
  while (levels[drift.first - 1] != before) --drift.first;
  while (levels[drift.last - 1] == now) --drift.last;
  trend.changes.push_back(drift);
}

}  // namespace

Trend trend_of(const std::vector<double>& values, const ChangeOptions& options) {
  Trend trend{.levels = values};
  if (values.empty() || std::ranges::min(values) == std::ranges::max(values)) return trend;
  const double noise = noise_of(values, options);
  const double chances = static_cast<double>(values.size()) * static_cast<double>(options.series);
  const double penalty = noise * noise * (2 * std::log(chances) + 10);
  std::size_t since = 0;
  for (const std::size_t start :
       fit_levels(without_spikes(values, noise, options.large_change), penalty, trend.levels)) {
    if (start == 0 || std::abs(trend.levels[start] - trend.levels[start - 1]) < options.least_change) continue;
    add_drift(since, start, options.least_change, trend);
    trend.changes.push_back(
        {.first = start, .last = start, .before = trend.levels[start - 1], .after = trend.levels[start]});
    since = start;
  }
  add_drift(since, values.size(), options.least_change, trend);
  for (Change& change : trend.changes) {
    const double lowest_since = std::ranges::min(std::span(trend.levels).subspan(change.last));
    change.stands = change.after > change.before && lowest_since - change.before >= options.least_change;
  }
  trend.hides_large_change = values.back() - trend.levels.back() >= options.large_change &&
                             std::ranges::none_of(trend.changes, &Change::stands);
  return trend;
}

}  // namespace assay
