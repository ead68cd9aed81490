#include "harness/history/history.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "harness/compare/ratio.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

ChangeOptions options_for(const Series& series, double threshold, std::size_t series_count) {
  constexpr double timer_step_ns = 32;
  constexpr double least_error_growth = 1.9;  // A doubling counts, also when noise takes a little from it
  if (series.measure != Quantity::time) return {std::log(least_error_growth), 0.02, 0.1, std::log(4), series_count};
  const double resolution = timer_step_ns / 2 / std::exp(series.points.back().logarithm);
  constexpr double large_slowdown = 0.25;
  return {std::max(std::log1p(threshold), 1e-9), std::max(resolution, 0.0005), assumed_process_noise,
          std::log1p(std::max(large_slowdown, threshold)), series_count};
}

std::vector<std::string> remarks_on(const Change& change, const Series& series, const std::vector<Commit>& commits) {
  const Series::Point& before = series.points[change.first - 1];
  const Series::Point& after = series.points[change.last];
  std::vector<std::string> remarks;
  if (before.inputs != after.inputs) remarks.emplace_back("its inputs changed too");
  const auto& later = commits[after.commit].versions.at(series.device);
  for (const auto& [what, version] : commits[before.commit].versions.at(series.device)) {
    const auto other = later.find(what);
    if (other != later.end() && other->second != version)
      remarks.push_back(fmt::format("the {} changed too: {}, then {}", what, version, other->second));
  }
  return remarks;
}

/// An id leaves out defaults, and where one of those changes, the case starts afresh.
Trend trend_in(const Series& series, const ChangeOptions& options) {
  Trend whole;
  std::vector<double> values;
  for (std::size_t i = 0; i < series.points.size(); ++i) {
    values.push_back(series.points[i].logarithm);
    const bool is_last = i + 1 == series.points.size();
    if (!is_last && series.points[i + 1].params == series.points[i].params) continue;
    const Trend part = trend_of(std::exchange(values, {}), options);
    for (Change change : part.changes) {
      change.first += whole.levels.size();
      change.last += whole.levels.size();
      change.stands = change.stands && is_last && series.is_current;
      whole.changes.push_back(change);
    }
    whole.hides_large_change = part.hides_large_change && series.is_current;
    whole.levels.insert(whole.levels.end(), part.levels.begin(), part.levels.end());
  }
  return whole;
}

}  // namespace

double Finding::ratio() const { return std::exp(change.after - change.before); }

History history_of(Timeline timeline, double threshold) {
  History history{std::move(timeline)};
  const std::vector<Series>& all = history.timeline.series;
  std::vector<Trend> trends(all.size());
#pragma omp parallel for schedule(dynamic)
  for (std::size_t i = 0; i < all.size(); ++i) trends[i] = trend_in(all[i], options_for(all[i], threshold, all.size()));
  for (std::size_t i = 0; i < all.size(); ++i) {
    history.levels.push_back(std::move(trends[i].levels));
    if (trends[i].hides_large_change)
      history.undecided.push_back(
          fmt::format("the newest {} of {} on {} is far above its level, but the series is too noisy to tell",
                      name_of(all[i].measure), all[i].id, all[i].device));
    for (const Change& change : trends[i].changes)
      history.findings.push_back({i, change, remarks_on(change, all[i], history.timeline.commits)});
  }
  std::ranges::stable_sort(history.findings, {}, [&](const Finding& each) {
    return std::pair(!each.change.stands, all[each.series].points[each.change.first].commit);
  });
  return history;
}

std::string History::direction_of(const Finding& finding) const {
  if (series_of(finding).measure == Quantity::time) return finding.ratio() > 1 ? "slower" : "faster";
  return finding.ratio() > 1 ? "less accurate" : "more accurate";
}

std::string History::text_of(const Finding& finding) const {
  const Change& change = finding.change;
  const Quantity measure = series_of(finding).measure;
  const auto level = [&](double logarithm) {
    return measure == Quantity::time ? duration_text(std::exp(logarithm)) : fmt::format("{:.3g}", std::exp(logarithm));
  };
  const std::string& first = commit_at(finding, change.first).label;
  std::string text = change.kind == Change::Kind::step
                         ? fmt::format("a step at {}", first)
                         : fmt::format("a drift from {} to {}", first, commit_at(finding, change.last).label);
  text += fmt::format(": the {} went from {} to {} ({:+.1f}%)", name_of(measure), level(change.before),
                      level(change.after), 100 * (finding.ratio() - 1));
  for (const std::string& remark : finding.remarks) text += "; " + remark;
  return text;
}

std::string History::tally() const {
  const auto standing = std::ranges::count_if(findings, [](const Finding& each) { return each.change.stands; });
  const std::string found = findings.empty() ? (exit() == Exit::ok ? "Flat" : "No change found")
                                             : fmt::format("Regressions that stand: {}. Other changes: {}", standing,
                                                           std::ssize(findings) - standing);
  return fmt::format("{}, in {} series over {} commits", found, timeline.series.size(),
                     timeline.commits.size() - timeline.commits_left_out);
}

Exit History::exit() const {
  Exit exit = undecided.empty() ? Exit::ok : Exit::noisy;
  for (const Trouble& trouble : timeline.troubles) exit = graver(exit, trouble.exit);
  return !findings.empty() && findings.front().change.stands ? graver(exit, Exit::regression) : exit;
}

}  // namespace assay
