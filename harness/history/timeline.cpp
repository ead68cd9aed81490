#include "harness/history/timeline.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <utility>

#include "harness/support/text.hpp"

namespace assay {
namespace {

/// Errors that are nothing beside their bound count as equal, since chance multiplies those easily.
std::optional<double> error_in(const CheckResult* check) {
  constexpr double negligible_share = 0.002;
  if (check == nullptr || !check->share_of_bound) return std::nullopt;
  const double share = *check->share_of_bound;
  const double error = check->max_abs_error.value_or(share);
  if (!std::isfinite(error * share) || error <= 0 || share <= 0) return std::nullopt;
  return error * std::max(1.0, negligible_share / share);
}

Snapshot::Reading reading_of(const CaseRecord& record) {
  Snapshot::Reading reading{.id = record.id, .is_wrong = record.exit() == Exit::wrong};
  if (!record.passed()) return reading;
  for (const auto& [name, value] : record.params)
    reading.params = combine_keys(stream_key(reading.params, name), std::hash<ParamValue>()(value));
  for (const auto& entry : record.hashes) reading.inputs = stream_key(reading.inputs, entry.second);
  reading.values = {std::nullopt, error_in(record.find_check("tolerance")), error_in(record.find_check("gradient"))};
  if (!record.timing) return reading;
  reading.values[0] = std::max(record.timing->median_ns, 1.0);
  // Assay's own ids name the mode already.
  const std::string mode = ":" + std::string(name_of(record.timing->mode));
  if (record.timing->mode != Mode::cold && !reading.id.ends_with(mode)) reading.id += mode;
  return reading;
}

/// One without a subject can't be placed among the others, so then none moves.
void put_in_order(std::vector<Snapshot>& snapshots, std::vector<std::string>& notices) {
  const auto undated = std::ranges::find_if(snapshots, [](const Snapshot& each) { return !each.subject; });
  if (undated != snapshots.end()) {
    notices.push_back(
        fmt::format("{} has no subject, so the reports are taken in the order given; `run --commit` records one",
                    undated->file.string()));
    return;
  }
  std::ranges::stable_sort(snapshots, {}, [](const Snapshot& each) { return each.subject->seconds().value(); });
}

std::size_t first_since(const std::vector<Commit>& commits, const std::string& since) {
  constexpr std::size_t shortest_hash = 4;
  auto found = std::ranges::find(commits, since, &Commit::label);
  if (found == commits.end() && since.size() >= shortest_hash)
    found = std::ranges::find_if(commits, [&](const Commit& each) { return each.label.starts_with(since); });
  if (found == commits.end()) throw bad_input("--since: no report is of the commit \"{}\"", since);
  return found - commits.begin();
}

class Card {
 public:
  void add(const Snapshot& snapshot, std::size_t commit, Timeline& timeline) {
    if (std::exchange(newest_, commit) != commit) wrong_.clear();
    for (const Snapshot::Reading& reading : snapshot.readings) {
      if (reading.is_wrong) wrong_.push_back(reading.id);
      auto& places = places_[reading.id];
      for (std::size_t measure = 0; measure < places.size(); ++measure) {
        const std::optional<double>& value = reading.values.at(measure);
        if (!value) continue;
        std::optional<std::size_t>& place = places.at(measure);
        if (!place) {
          place = timeline.series.size();
          timeline.series.push_back({snapshot.device, reading.id, static_cast<Quantity>(measure)});
        }
        std::vector<Series::Point>& points = timeline.series[*place].points;
        if (points.empty() || points.back().commit != commit)
          points.push_back({.commit = commit, .params = reading.params, .inputs = reading.inputs});
        points.back().logarithm += (std::log(*value) - points.back().logarithm) / ++points.back().reports;
      }
    }
  }

  [[nodiscard]] std::size_t newest() const { return newest_; }
  [[nodiscard]] const std::vector<std::string>& wrong() const { return wrong_; }

 private:
  std::unordered_map<std::string, std::array<std::optional<std::size_t>, 3>> places_;  ///< Of its series, by id
  std::size_t newest_ = 0;
  std::vector<std::string> wrong_;
};

}  // namespace

Snapshot::Snapshot(const Report& report)
    : file(report.file), subject(report.subject), device(report.environment.device.name), versions(report.versions()) {
  if (subject && !subject->seconds()) {
    throw bad_input("{}: subject.time is \"{}\", but must be in ISO 8601, such as 2026-01-31T12:00:00Z", file.string(),
                    subject->time);
  }
  std::ranges::transform(report.cases, std::back_inserter(readings), reading_of);
}

Timeline timeline_of(std::vector<Snapshot> snapshots, const std::string& since) {
  Timeline timeline;
  put_in_order(snapshots, timeline.notices);
  // A label that git doesn't know has each run's own time. It is one commit for as long as no other comes between.
  std::multimap<std::size_t, const Snapshot*> by_commit;
  std::map<std::pair<std::string, std::string>, std::size_t> known;
  for (const Snapshot& snapshot : snapshots) {
    const ReportSubject subject = snapshot.subject.value_or(ReportSubject{snapshot.file});
    const bool continues =
        snapshot.subject && !timeline.commits.empty() && timeline.commits.back().label == subject.commit;
    const auto [entry, is_new] =
        known.try_emplace({subject.commit, subject.time}, timeline.commits.size() - (continues ? 1 : 0));
    if (is_new && !continues) timeline.commits.push_back({subject.commit, subject.time});
    timeline.commits[entry->second].versions[snapshot.device] = snapshot.versions;
    by_commit.emplace(entry->second, &snapshot);
  }
  if (!since.empty()) timeline.commits_left_out = first_since(timeline.commits, since);
  by_commit.erase(by_commit.begin(), by_commit.lower_bound(timeline.commits_left_out));

  std::map<std::string, Card> cards;
  for (const auto& [commit, snapshot] : by_commit) cards[snapshot->device].add(*snapshot, commit, timeline);
  for (Series& series : timeline.series)
    series.is_current = series.points.back().commit == cards[series.device].newest();
  for (const auto& [device, card] : cards) {
    for (const std::string& id : card.wrong())
      timeline.wrong_now.push_back(
          fmt::format("{} fails on {} at {}", id, device, timeline.commits[card.newest()].label));
  }
  return timeline;
}

}  // namespace assay
