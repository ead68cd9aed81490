#include "harness/history/timeline.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <utility>

#include <set>
#include "harness/report/report_reader.hpp"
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
  Snapshot::Reading reading{.id = record.id, .status = record.status, .exit = record.exit()};
  if (!record.passed()) return reading;
  for (const auto& [name, value] : record.params)
    reading.params = combine_keys(stream_key(reading.params, name), std::hash<ParamValue>()(value));
  for (const auto& entry : record.hashes) reading.inputs = stream_key(reading.inputs, entry.second);
  reading.values = {std::nullopt, error_in(record.find_check("tolerance")), error_in(record.find_check("gradient"))};
  if (!record.timing) return reading;
  // A single slow sample is more likely the machine's than the kernel's.
  const double stalls = record.timing->slow_samples_ns.size() > 1 ? record.timing->stall_factor() : 1;
  reading.values[0] = std::max(record.timing->median_ns * stalls, 1.0);
  // Assay's own ids name the mode already.
  const std::string mode = ":" + std::string(name_of(record.timing->mode));
  if (record.timing->mode != Mode::cold && !reading.id.ends_with(mode)) reading.id += mode;
  return reading;
}

/// A report without a subject has only its place among the others to say when it ran. That counts if the dated ones
/// bear the given order out.
void put_in_order(std::vector<Snapshot>& snapshots, Timeline& timeline) {
  const auto is_undated = [](const Snapshot& each) { return !each.subject; };
  std::vector<double> times;
  for (const Snapshot& each : snapshots) {
    if (each.subject) times.push_back(each.subject->seconds().value());
  }
  if (const auto undated = std::ranges::find_if(snapshots, is_undated); undated != snapshots.end()) {
    const std::string opening = undated->label + " has no subject, ";
    if (std::ranges::is_sorted(times)) {
      timeline.notices.push_back(opening + "so the reports are taken in the order given; `run --commit` records one");
      return;
    }
    timeline.troubles.push_back(
        {opening + "and the reports are not given in the order of their commits, so it is left out"});
    std::erase_if(snapshots, is_undated);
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

/// The runs of one commit on one card that are unfinished or lack a shard, and that no other run has made up for.
std::vector<std::string> gaps_among(const std::vector<const Snapshot*>& runs) {
  std::map<std::pair<std::uint64_t, std::size_t>, std::set<std::size_t>> finished;  // By suite and number of shards
  for (const Snapshot* run : runs) {
    std::set<std::size_t>& shards = finished[{run->suite, run->shards}];
    if (run->is_complete) shards.insert(run->shard);
  }
  std::vector<std::string> gaps;
  for (const Snapshot* run : runs) {
    const auto suite = finished.extract({run->suite, run->shards});
    if (!suite || suite.mapped().size() == run->shards) continue;
    gaps.push_back(run->shards == 1 ? run->label + " is incomplete"
                                    : fmt::format("only {} of the {} shards of {} are complete", suite.mapped().size(),
                                                  run->shards, run->label));
  }
  return gaps;
}

class Card {
 public:
  void add(const Snapshot& snapshot, std::size_t commit, Timeline& timeline) {
    if (const std::size_t before = std::exchange(newest_, commit); before != commit && !runs_.empty()) {
      previous_ = before;
      if (gaps_among(runs_).empty()) ++whole_commits_;
      runs_.clear();
    }
    runs_.push_back(&snapshot);
    for (const Snapshot::Reading& reading : snapshot.readings) {
      Known& known = cases_[reading.id];
      known.whole_commits_before = whole_commits_;
      if (reading.status != CaseStatus::skipped) known.last_run = commit;
      if (reading.status == CaseStatus::pass) known.last_pass = commit;
      has_run_a_check_ = has_run_a_check_ || reading.status == CaseStatus::pass || reading.status == CaseStatus::fail;
      auto& places = known.places;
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

  /// A case has left the suite once two whole runs in a row lack it. One alone may have been filtered, and a run that
  /// was killed, or skipped the case, says nothing of it.
  [[nodiscard]] bool still_has(const std::string& id) const {
    const std::size_t whole = whole_commits_ + (gaps_among(runs_).empty() ? 1 : 0);
    return whole < cases_.at(id).whole_commits_before + 3;
  }

  void add_troubles(const std::string& device, Timeline& timeline) const {
    // A run that ended before any check names no card, and counts only until another commit has a report.
    if (!has_run_a_check_ && newest_ + 1 < timeline.commits.size()) return;
    const std::string place = fmt::format("on {} at {}", device, timeline.commits[newest_].label);
    for (const std::string& gap : gaps_among(runs_)) timeline.troubles.push_back({fmt::format("{}, {}", gap, place)});
    for (const Snapshot* run : runs_) {
      for (const std::string& line : run->omissions)
        timeline.troubles.push_back({fmt::format("{}, {}", line, place), Exit::machine});
      for (const Snapshot::Reading& reading : run->readings) {
        const Known& known = cases_.at(reading.id);
        const auto add = [&](const char* what, Exit exit) {
          timeline.troubles.push_back({fmt::format("{} {} {}", reading.id, what, place), exit});
        };
        if (reading.exit == Exit::wrong) add("fails", Exit::wrong);
        if (reading.exit == Exit::wrong || known.last_pass == newest_) continue;
        if (reading.exit != Exit::ok) add("couldn't be judged", Exit::machine);
        if (reading.status == CaseStatus::skipped && known.last_run && known.last_run == previous_)
          add("was skipped", Exit::incomparable);
      }
    }
  }

 private:
  struct Known {
    std::array<std::optional<std::size_t>, 3> places;  ///< Of its series
    std::optional<std::size_t> last_run, last_pass;    ///< Commits
    std::size_t whole_commits_before = 0;              ///< When a report last listed it
  };

  std::unordered_map<std::string, Known> cases_;
  bool has_run_a_check_ = false;
  std::size_t newest_ = 0;
  std::optional<std::size_t> previous_;
  std::vector<const Snapshot*> runs_;  ///< Of the newest commit
  std::size_t whole_commits_ = 0;      ///< Before the newest
};

}  // namespace

Snapshot::Snapshot(const Report& report)
    : label(report.label()),
      is_complete(report.complete),
      omissions(report.omissions()),
      subject(report.subject),
      device(report.environment.device.name),
      versions(report.versions()) {
  if (subject && !subject->seconds()) {
    throw bad_input("{}: subject.time is \"{}\", but must be in ISO 8601, such as 2026-01-31T12:00:00Z",
                    report.file.string(), subject->time);
  }
  if (report.shard) {
    suite = stream_key(0, report.shard->suite);
    shard = report.shard->index;
    shards = report.shard->count;
  } else if (report.config) {
    for (const StoredExperiment& experiment : report.config->experiments)
      suite = combine_keys(suite, std::hash<std::string>()(experiment.leftovers.unknown.text));
  }
  if (omissions.empty() && !report.cases.empty() && report.tally().skipped == report.cases.size() && shards == 1)
    omissions.emplace_back("Every case was skipped");
  readings.reserve(report.cases.size());
  std::ranges::transform(report.cases, std::back_inserter(readings), reading_of);
}

std::vector<Snapshot> snapshots_of(const std::vector<std::string>& files) {
  std::vector<Snapshot> snapshots(files.size());
  for_each_report(files, Samples::skip, [&](std::size_t i, const Report& report) { snapshots[i] = Snapshot(report); });
  return snapshots;
}

Timeline timeline_of(std::vector<Snapshot> snapshots, const std::string& since) {
  Timeline timeline;
  put_in_order(snapshots, timeline);
  // A label that git doesn't know has each run's own time. It is one commit for as long as no other comes between.
  std::multimap<std::size_t, const Snapshot*> by_commit;
  std::map<std::pair<std::string, std::string>, std::size_t> known;
  for (const Snapshot& snapshot : snapshots) {
    const ReportSubject subject = snapshot.subject.value_or(ReportSubject{snapshot.label});
    const bool continues =
        snapshot.subject && !timeline.commits.empty() && timeline.commits.back().label == subject.commit;
    const auto [entry, is_new] =
        known.try_emplace({subject.commit, snapshot.subject ? subject.time : std::to_string(known.size())},
                          timeline.commits.size() - (continues ? 1 : 0));
    if (is_new && !continues) timeline.commits.push_back({subject.commit, subject.time});
    timeline.commits[entry->second].versions[snapshot.device] = snapshot.versions;
    by_commit.emplace(entry->second, &snapshot);
  }
  if (!since.empty()) timeline.commits_left_out = first_since(timeline.commits, since);
  by_commit.erase(by_commit.begin(), by_commit.lower_bound(timeline.commits_left_out));

  std::map<std::string, Card> cards;
  for (const auto& [commit, snapshot] : by_commit) cards[snapshot->device].add(*snapshot, commit, timeline);
  for (Series& series : timeline.series) series.is_current = cards[series.device].still_has(series.id);
  for (const auto& [device, card] : cards) card.add_troubles(device, timeline);
  return timeline;
}

}  // namespace assay
