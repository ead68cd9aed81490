#include <thread>

#include "harness/cli/selection.hpp"
#include "harness/compare/single_best.hpp"
#include "harness/config/config.hpp"
#include "harness/driver/subject.hpp"
#include "harness/export/winners.hpp"
#include "harness/support/text.hpp"
#include "harness/terminal/print.hpp"
#include "harness/tune/tuner.hpp"

namespace assay {
namespace {

std::vector<Experiment> timed_experiments(const SelectionOptions& selection) {
  std::vector<Experiment> experiments = read_experiments(selection, Reading::for_tuning);
  std::erase_if(experiments, [](const Experiment& each) { return !each.settings.timing.enabled || each.problem; });
  if (experiments.empty()) throw bad_input("no experiment is timed, so there is nothing to tune");
  return experiments;
}

/// For each experiment, the variants that have a tuning space.
std::vector<std::set<std::string>> tunable_variants(const std::vector<Experiment>& experiments) {
  std::vector<std::set<std::string>> tunable;
  for (const Experiment& experiment : experiments) {
    std::set<std::string>& names = tunable.emplace_back();
    for (const auto op = experiment.declare(); const VariantSpec& variant : op->variants) {
      if (!variant.space.knobs.empty()) names.insert(variant.name);
    }
  }
  return tunable;
}

/// A case without a winner has not been tuned, also where it was only skipped.
Exit conclude(const Report& tuned, const TuneCommand& command) {
  const bool has_winners = std::ranges::any_of(tuned.cases, &CaseRecord::passed);
  if (command.selection.shard.empty()) {
    for (const std::string& line : single_lines(tuned.cases)) print_line(printable(line));
    update_winners(command.winners, {tuned});
    if (has_winners) print_line("The winners are in " + printable(command.winners));
  } else if (has_winners) {
    print_line("Once the shards are merged, `assay tune --resume` on that report writes the winners.");
  }
  const auto skipped = std::ranges::find_if(tuned.cases, &CaseRecord::skipped);
  if (skipped == tuned.cases.end()) return Exit::ok;
  print_error(fmt::format("{} has no winner: {}", skipped->id, skipped->reason));
  return Exit::machine;
}

}  // namespace

Exit execute(const TuneCommand& command) {
  const WallClock clock;
  if (command.winners.empty() || std::filesystem::is_directory(command.winners))
    throw bad_input("--winners needs a file's name, not \"{}\"", command.winners);
  const auto resolved = [](const Path& file) { return std::filesystem::weakly_canonical(absolute(file)); };
  if (!command.selection.out.empty() && resolved(command.winners) == resolved(command.selection.out))
    throw bad_input("--winners and --out name the same file");
  std::ignore = winners_in(command.winners);

  std::vector<Experiment> experiments = timed_experiments(command.selection);
  Report tuned;
  SessionOptions options = session_options(command.selection);
  options.resume = command.resume;
  options.subject = subject_named("");
  options.on_case = [&](const CaseRecord& record) { tuned.cases.push_back(record); };
  options.wanted = [tunable = tunable_variants(experiments), matches = options.wanted](const Case& planned) {
    return tunable[planned.experiment].contains(planned.variant) && matches(planned);
  };
  options.nothing_wanted = "none of the chosen variants has a tuning space; declare one with `tune`";
  Session session(std::move(experiments), std::move(options));
  tuned.environment.device = session.device_info();

  constexpr unsigned max_default_jobs = 16;
  const SearchOptions search{
      .exhaustive = command.exhaustive,
      .jobs = command.jobs > 0 ? command.jobs : std::clamp(std::thread::hardware_concurrency(), 1U, max_default_jobs)};
  const Exit exit = session.run_search(
      [&](const SearchContext& context) { tune(context, search, command.budget_seconds - clock.seconds()); });
  return graver(exit, conclude(tuned, command));
}

}  // namespace assay
