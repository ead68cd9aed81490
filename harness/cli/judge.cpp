#include <fcntl.h>

#include "harness/cli/selection.hpp"
#include "harness/config/config.hpp"
#include "harness/judge/problem_host.hpp"
#include "harness/support/output_file.hpp"
#include "harness/support/text.hpp"
#include "harness/terminal/print.hpp"

namespace assay {
namespace {

std::optional<Compute> arithmetic_option(std::string_view option, const std::string& name) {
  const std::optional<Compute> compute = compute_named(name);
  if (compute || name.empty()) return compute;
  const auto names = names_of(Compute{});
  throw bad_input("{}: {}", option, unknown_name("arithmetic", name, {names.begin(), names.end()}));
}

std::vector<Experiment> experiments_of(const JudgeCommand& command, const Json& config) {
  std::vector<Experiment> experiments = read_config(Document("the problems", &config).root(), "");
  for (Experiment& experiment : experiments) {
    experiment.label = experiment.op;
    experiment.problem.value().own_data = command.own_data;
    experiment.settings.timeout_seconds = command.timeout_seconds;
    experiment.settings.compute.others = arithmetic_option("--compute", command.compute);
    experiment.settings.accumulate.others = arithmetic_option("--accumulate", command.accumulate);
  }
  select_experiment(command.run.selection, experiments);
  apply_timing_flags(command.run, experiments);
  return experiments;
}

/// The solutions that are still to run, in their order.
Json builds_for(const Session& session) {
  Json solutions = Json::array();
  for (std::size_t position = 0; const Case& planned : session.plan().cases) {
    if (session.has_record(position++)) continue;
    const ProblemFiles& problem = session.plan().experiments[planned.experiment].problem.value();
    solutions.push_back({problem.file.string(), problem.solutions.at(planned.variant).string()});
  }
  return {{"compute_capability", session.device_info().compute_capability.value_or("")},
          {"solutions", std::move(solutions)}};
}

}  // namespace

Exit execute(const JudgeCommand& command) {
  SessionOptions options = session_options(command.run);
  options.compiled_baseline = !command.eager_only;
  const FoundProblems found = problem_host().find({command.problem, command.solutions, command.dtypes});
  std::ranges::for_each(found.notices, print_warning);
  std::ranges::for_each(found.unreadable, print_error);
  Session session(experiments_of(command, found.config), std::move(options));

  const TemporaryFolder scratch;
  const Path builds = scratch.path() / "builds.json";
  write_atomically(builds, {json_text(builds_for(session))});
  std::vector<std::string> words = own_program().launcher;
  words.insert(words.end(), {build_ahead_command, builds});
  const Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  const ChildProcess builder(words, nothing.get(), nothing.get(), ChildProcess::Group::own);

  const Exit exit = session.run();
  if (found.unreadable.empty()) return exit;
  throw bad_input("{} files could not be read, so their cases were not run", found.unreadable.size());
}

}  // namespace assay
