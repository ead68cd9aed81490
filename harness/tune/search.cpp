#include "harness/tune/search.hpp"

#include <random>
#include <set>

#include "harness/compare/ratio.hpp"
#include "harness/measure/statistics.hpp"
#include "harness/support/text.hpp"
#include "harness/tune/promise.hpp"

namespace assay {
namespace {

using Outcome = Attempt::Outcome;

constexpr double exploring_share = 0.7;  ///< Of the time. The rest is for checks and finals

std::vector<Params> space_of(const Request& request) {
  const auto op = request.experiment->declare();
  try {
    return op->find_variant(request.variant)->space.configurations();
  } catch (const std::exception& error) {
    throw bad_input("a constraint of {} is faulty: {}", request.id, error.what());
  }
}

}  // namespace

/// A finalist's times, as if each round were a process of a gate.
struct Search::Rounds {
  std::vector<TimingRecord> timings;

  [[nodiscard]] TimingRecord median() const {
    std::vector<TimingRecord> sorted = timings;
    std::ranges::sort(sorted, {}, &TimingRecord::median_ns);
    return sorted.at(sorted.size() / 2);
  }

  [[nodiscard]] TimingRecord pooled() const {
    TimingRecord all = timings.at(0);
    for (std::size_t round = 1; round < timings.size(); ++round) all.pool(timings[round]);
    return all;
  }
};

Search::Search(const SearchContext& context, std::size_t position, Supervisor& supervisor, SearchOptions options,
               double seconds)
    : context_(context), position_(position), supervisor_(supervisor), options_(options), seconds_(seconds) {
  const Case& planned = context.plan.cases[position];
  request_ = request_for(context.plan.experiments[planned.experiment], planned);
  space_ = space_of(request_);
  if (const auto found = context.records.find(position); found != context.records.end() && found->second.tuning) {
    const CaseRecord& earlier = found->second;
    tuning_ = *earlier.tuning;
    earlier_seconds_ = earlier.seconds;
    loaded_ = earlier.loaded;
    if (earlier.failed()) setback_ = earlier;
    if (const Attempt* winner = tuning_.winner(); winner != nullptr && earlier.passed())
      checked_[winner - tuning_.attempts.data()] = earlier;
  }
  tuning_.configurations = space_.size();
}

Request Search::request(const Params& configuration, Task task) const {
  context_.progress.now_running(
      fmt::format("{} ({} of {} tried)", request_.id, tuning_.attempts.size(), space_.size()));
  Request made = request_;
  made.configuration = configuration;
  made.task = task;
  return made;
}

std::vector<Params> Search::untried() const {
  std::set<Params> tried;
  for (const Attempt& each : tuning_.attempts) tried.insert(each.configuration);
  std::vector<Params> left = space_;
  if (!left.empty()) std::shuffle(left.begin() + 1, left.end(), std::mt19937_64(request_.experiment->settings.seed));
  std::erase_if(left, [&](const Params& each) { return tried.contains(each); });
  return left;
}

std::vector<std::size_t> Search::ranking() const {
  std::vector<std::size_t> places;
  for (std::size_t place = 0; place < tuning_.attempts.size(); ++place) {
    if (tuning_.attempts[place].is_in_the_running()) places.push_back(place);
  }
  std::ranges::stable_sort(places, {}, [this](std::size_t place) { return time_of(place); });
  return places;
}

void Search::run() {
  if (!checked_.empty() && untried().empty()) return;
  try {
    explore();
    precompiler_.reset();
    if (!options_.exhaustive) look_again();
    std::vector<std::size_t> finalists = choose_finalists();
    // Out of time, it still goes on until something passes.
    for (std::vector<Params> left = untried(); finalists.empty() && !left.empty(); left.pop_back()) {
      attempt(left.back());
      finalists = choose_finalists();
    }
    hold_finals(std::move(finalists));
  } catch (...) {
    if (is_unsaved_) save_unfinished();
    throw;
  }
}

void Search::explore() {
  constexpr int slow_starts_for_guests = 2;
  const bool may_compile = request_.experiment->declare()->find_variant(request_.variant)->is_in_framework();
  const auto has_time = [this] { return is_within(exploring_share) || tuning_.attempts.empty(); };
  for (std::vector<Params> left = untried(); !left.empty() && has_time();) {
    if (!precompiler_ && may_compile && options_.jobs > 1 && slow_starts_ >= slow_starts_for_guests)
      precompiler_.emplace(supervisor_.device(), *request_.experiment, std::min(options_.jobs, left.size()));
    std::size_t count = 4;
    if (precompiler_) count = std::isfinite(seconds_) ? 3 * precompiler_->size() : left.size();
    count = std::min(count, left.size());
    if (std::isfinite(seconds_)) bring_promising_forward(left, tuning_.attempts, count);
    const auto end = left.begin() + static_cast<std::ptrdiff_t>(count);
    std::vector<Params> batch(left.begin(), end);
    left.erase(left.begin(), end);
    if (precompiler_) precompile(batch);
    for (const Params& configuration : batch) {
      if (has_time()) attempt(configuration);
    }
  }
}

void Search::precompile(std::vector<Params>& batch) {
  std::vector<Request> requests;
  requests.reserve(batch.size());
  for (const Params& configuration : batch) requests.push_back(request(configuration, Task::try_out));
  const auto has_time = [this] { return is_within(0.8 * exploring_share); };
  for (const CaseRecord& failure : precompiler_->failures_among(requests, has_time, context_.while_waiting)) {
    tuning_.attempts.push_back({.configuration = failure.configuration});
    note(tuning_.attempts.size() - 1, failure);
    std::erase(batch, failure.configuration);
  }
}

std::size_t Search::attempt(const Params& configuration) {
  constexpr double least_compiling_seconds = 0.15;
  constexpr double calls_to_screen = 10;
  Request asked = request(configuration, options_.exhaustive ? Task::check : Task::screen);
  if (const std::vector<std::size_t> places = ranking(); !places.empty()) asked.cutoff_ns = 2 * time_of(places.front());
  const CaseRecord record = supervisor_.run(asked);
  const std::size_t place = tuning_.attempts.size();
  tuning_.attempts.push_back({.configuration = configuration});
  if (note(place, record)) {
    tuning_.attempts[place].median_ns = record.timing.value().median_ns;
    if (options_.exhaustive) tuning_.attempts[place].outcome = Outcome::slower;
    if (place > 0 && record.seconds > least_compiling_seconds + calls_to_screen * time_of(place) / 1e9) ++slow_starts_;
  }
  if (since_save_.seconds() > 2) save_unfinished();
  return place;
}

/// A rough time can only be too long, so the shorter of two counts.
void Search::look_again() {
  constexpr double reach = 1.3;
  constexpr std::size_t max_count = 32;
  const std::vector<std::size_t> places = ranking();
  for (std::size_t rank = 0; rank < std::min(places.size(), max_count) && is_within(exploring_share); ++rank) {
    const std::size_t place = places[rank];
    if (time_of(place) > reach * time_of(places.front())) break;
    if (tuning_.attempts[place].passed()) continue;
    const CaseRecord record = supervisor_.run(request(tuning_.attempts[place].configuration, Task::screen));
    if (note(place, record))
      tuning_.attempts[place].median_ns = std::min(time_of(place), record.timing.value().median_ns);
  }
}

std::vector<std::size_t> Search::choose_finalists() {
  constexpr double reach = 1.1;
  constexpr std::size_t max_finalists = 8;
  std::vector<std::size_t> finalists;
  for (const std::size_t place : ranking()) {
    const bool is_enough = !finalists.empty() && (finalists.size() == max_finalists || !is_within(0.85) ||
                                                  time_of(place) > reach * time_of(finalists.front()));
    if (is_enough) break;
    if (!tuning_.attempts[place].passed()) check(place);
    if (tuning_.attempts[place].passed()) finalists.push_back(place);
  }
  return finalists;
}

void Search::check(std::size_t place) {
  CaseRecord record = supervisor_.run(request(tuning_.attempts[place].configuration, Task::check));
  if (!note(place, record)) return;
  tuning_.attempts[place].outcome = Outcome::slower;
  checked_[place] = std::move(record);
}

void Search::challenge(const std::vector<Params>& challengers) {
  std::set<std::size_t> finalists;
  for (const Params& configuration : challengers) {
    const Attempt* known = tuning_.find(configuration);
    const std::size_t place = known != nullptr ? known - tuning_.attempts.data() : attempt(configuration);
    if (tuning_.attempts[place].outcome == Outcome::unchecked) check(place);
    if (tuning_.attempts[place].passed()) finalists.insert(place);
  }
  for (std::size_t place = 0; place < tuning_.attempts.size(); ++place) {
    if (tuning_.attempts[place].outcome <= Outcome::tie) finalists.insert(place);
  }
  hold_finals({finalists.begin(), finalists.end()});
}

std::map<std::size_t, Search::Rounds> Search::time_in_turns(std::vector<std::size_t>& finalists) {
  constexpr int least_rounds = 3;
  constexpr int max_rounds = 7;
  std::map<std::size_t, Rounds> rounds;
  const int wanted = finalists.size() > 1 ? max_rounds : least_rounds;
  for (int round = 0; round < least_rounds || (round < wanted && is_within(1)); ++round) {
    for (const std::size_t place : finalists) {
      const CaseRecord record = supervisor_.run(request(tuning_.attempts[place].configuration, Task::time));
      if (note(place, record)) rounds[place].timings.push_back(record.timing.value());
    }
    std::erase_if(finalists, [this](std::size_t place) { return !tuning_.attempts[place].passed(); });
    if (!finalists.empty()) std::ranges::rotate(finalists, finalists.begin() + 1);
  }
  return rounds;
}

/// The times that chose the finalists favour the lucky, so only new ones count.
void Search::hold_finals(std::vector<std::size_t> finalists) {
  constexpr double tie_margin = 1.005;
  std::map<std::size_t, Rounds> rounds = time_in_turns(finalists);
  for (Attempt& each : tuning_.attempts) each.outcome = std::max(each.outcome, Outcome::slower);
  for (const std::size_t place : finalists) tuning_.attempts[place].median_ns = rounds[place].median().median_ns;
  std::ranges::sort(finalists, {}, [this](std::size_t place) { return time_of(place); });
  for (const std::size_t winner : finalists) {
    if (!checked_.contains(winner)) check(winner);
    if (!tuning_.attempts[winner].passed()) continue;
    for (const std::size_t other : finalists) {
      const bool is_level = ratio_of(rounds[winner].pooled(), rounds[other].pooled(), 1).low <= tie_margin;
      if (is_level && tuning_.attempts[other].passed()) tuning_.attempts[other].outcome = Outcome::tie;
    }
    tuning_.attempts[winner].outcome = Outcome::winner;
    CaseRecord record = checked_.at(winner);
    record.timing = rounds[winner].median();
    return save(std::move(record));
  }
  if (std::vector<std::size_t> others = choose_finalists(); !others.empty()) return hold_finals(std::move(others));
  save(setback_ ? *setback_ : record_without_winner());
}

CaseRecord Search::record_without_winner() const {
  CaseRecord record = blank_record(request_);
  record.device = supervisor_.device().label;
  const auto failed = std::ranges::find(tuning_.attempts, Outcome::failed, &Attempt::outcome);
  if (failed == tuning_.attempts.end()) {
    record.end(CaseStatus::skipped, "the variant's constraints rule it out");
  } else {
    record.configuration = failed->configuration;
    record.end(CaseStatus::fail, failed->reason);
  }
  return record;
}

bool Search::note(std::size_t place, const CaseRecord& record) {
  is_unsaved_ = true;
  loaded_ = united(loaded_, record.loaded);
  if (record.passed()) return true;
  Attempt& ended = tuning_.attempts[place];
  ended.outcome = record.skipped() ? Outcome::skipped : Outcome::failed;
  ended.reason = fmt::format("{:.400}", last_line(record.reason));
  if (!setback_ || (setback_->skipped() && record.failed())) setback_ = record;
  return false;
}

void Search::save(CaseRecord record) {
  record.loaded = loaded_;
  record.tuning = std::make_shared<Tuning>(tuning_);
  record.seconds = earlier_seconds_ + std::round(clock_.seconds() * 100) / 100;
  context_.save(position_, std::move(record));
  since_save_ = {};
  is_unsaved_ = false;
}

void Search::save_unfinished() {
  CaseRecord record = blank_record(request_);
  record.device = supervisor_.device().label;
  record.end(CaseStatus::skipped, "its search has not ended");
  save(std::move(record));
}

}  // namespace assay
