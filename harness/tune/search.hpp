#pragma once

#include "harness/driver/session.hpp"
#include "harness/tune/precompiler.hpp"

namespace assay {

struct SearchOptions {
  bool exhaustive = false;  ///< Check and time every configuration in full
  std::size_t jobs = 1;     ///< Processes that may compile at once
};

/// The search of one case's tuning space, which goes on from what its record holds, and saves as it goes.
class Search {
 public:
  /// It fits its work into `seconds`, as far as it can while still finding a configuration that passes.
  Search(const SearchContext& context, std::size_t position, Supervisor& supervisor, SearchOptions options,
         double seconds);

  /// Tries what is still untried, and names a winner.
  void run();

  /// Has these configurations checked, and timed in turns with the winner.
  void challenge(const std::vector<Params>& challengers);

 private:
  struct Rounds;

  [[nodiscard]] Request request(const Params& configuration, Task task) const;
  [[nodiscard]] bool is_within(double share_of_time) const { return clock_.seconds() < share_of_time * seconds_; }
  [[nodiscard]] std::vector<Params> untried() const;
  /// The places of the attempts that are in the running, the fastest first.
  [[nodiscard]] std::vector<std::size_t> ranking() const;
  [[nodiscard]] double time_of(std::size_t place) const { return tuning_.attempts[place].median_ns.value(); }

  void explore();
  void precompile(std::vector<Params>& batch);
  std::size_t attempt(const Params& configuration);
  void look_again();
  std::vector<std::size_t> choose_finalists();
  void check(std::size_t place);
  /// Drops the finalists that fail meanwhile.
  std::map<std::size_t, Rounds> time_in_turns(std::vector<std::size_t>& finalists);
  void hold_finals(std::vector<std::size_t> finalists);
  [[nodiscard]] CaseRecord record_without_winner() const;
  /// Takes in what a worker says of an attempt. True if it is still in the running.
  bool note(std::size_t place, const CaseRecord& record);
  void save(CaseRecord record);
  void save_unfinished();

  const SearchContext& context_;
  std::size_t position_;
  Supervisor& supervisor_;
  SearchOptions options_;
  double seconds_;
  double earlier_seconds_ = 0;
  Request request_;
  std::vector<Params> space_;
  Tuning tuning_;
  std::map<std::size_t, CaseRecord> checked_;  ///< By the attempt's place: the records of those that passed
  std::optional<CaseRecord> setback_;          ///< The first failure, or else a skip. It stands if nothing wins
  std::optional<Precompiler> precompiler_;
  std::shared_ptr<const LoadedCode> loaded_;  ///< By any of its attempts
  int slow_starts_ = 0;
  bool is_unsaved_ = false;
  WallClock clock_, since_save_;
};

}  // namespace assay
