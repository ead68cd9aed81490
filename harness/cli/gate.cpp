// Each side is driven through its command line alone, so that the baseline can be any release.

#include "harness/compare/gate.hpp"

#include <unistd.h>

#include "harness/catalog/catalog.hpp"
#include "harness/cli/selection.hpp"
#include "harness/compare/comparison_table.hpp"
#include "harness/support/child_process.hpp"
#include "harness/support/interruption.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

namespace fs = std::filesystem;

struct Contender {
  std::string name;
  Path report;
  Path program = own_program();
  std::vector<Path> plugins = loaded_plugins();
};

/// A baseline plugin stands in for the candidate's of the same file name, or for its only one.
void swap_plugin(const Path& plugin, std::vector<Path>& plugins) {
  auto replaced = std::ranges::find(plugins, plugin.filename(), &Path::filename);
  if (plugins.size() == 1) replaced = plugins.begin();
  if (replaced == plugins.end()) {
    throw bad_input("--baseline {}: the candidate, in --plugin or the config, has no plugin of that name",
                    plugin.string());
  }
  *replaced = plugin;
}

Contender baseline_of(const GateCommand& command) {
  Contender baseline{"baseline", command.baseline_out};
  for (const Path file : command.baselines) {
    if (!fs::is_regular_file(file)) throw bad_input("--baseline {}: no such file", file.string());
    if (file.extension() == ".so" || file.filename().string().find(".so.") != std::string::npos) {
      swap_plugin(file, baseline.plugins);
    } else if (access(file.c_str(), X_OK) == 0) {
      baseline.program = fs::absolute(file);
    } else {
      throw bad_input("--baseline {} is neither a program nor a plugin; for a stored report, use `assay compare`",
                      file.string());
    }
  }
  return baseline;
}

/// One side's report while it grows. It lies beside its final place, so that its relative paths hold there.
class Draft {
 public:
  explicit Draft(Contender contender)
      : contender_(std::move(contender)),
        path_(contender_.report.parent_path() / fmt::format(".assay-{}-{}.json", contender_.name, getpid())) {
    fs::remove(path_);
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() { unlink(path_.c_str()); }

  [[nodiscard]] Results extend(const std::vector<std::string>& arguments) const {
    std::vector<std::string> command{contender_.program, "run",   "--as-baseline",
                                     "--resume",         "--out", fs::absolute(path_)};
    for (const Path& plugin : contender_.plugins) command.insert(command.end(), {"--plugin", fs::absolute(plugin)});
    command.insert(command.end(), arguments.begin(), arguments.end());
    const Finished finished = run_program(command);

    // Failed cases are in the report. An exit code that they don't explain means that the report is stale.
    const auto exit = static_cast<Exit>(finished.exit_code.value_or(-1));
    if (fs::exists(path_)) {
      Results results = results_of(Report(path_), contender_.report);
      const auto explains = [&](const CaseResult& result) { return result.exit == exit; };
      if (results.complete && (exit == Exit::ok || std::ranges::any_of(results.cases, explains))) return results;
    }
    throw Failure(exit == Exit::machine ? Exit::machine : Exit::bad_input,
                  fmt::format("the {} ({}) {} without a report to compare", contender_.name,
                              contender_.program.string(), finished.ending));
  }

  void publish() const { write_atomically(contender_.report, {read_file(path_)}); }

 private:
  Contender contender_;
  Path path_;
};

/// The device on which a report's cases ran.
std::string device_of(const Results& results, const std::string& asked) {
  const auto on_gpu = std::ranges::find_if(results.cases, [](const CaseResult& each) { return each.device != "cpu"; });
  if (on_gpu != results.cases.end()) return on_gpu->device;
  return results.has_gpu ? asked : "cpu";
}

}  // namespace

Exit execute(const GateCommand& command) {
  SelectionOptions selection = command.selection;
  if (session_options(selection).devices.size() > 1)
    throw bad_input("a gate runs on one GPU, so --device can't list several");
  if (!selection.shard.empty()) {
    throw bad_input("the two sides could deal their shards differently; split a gate with --filter or --experiment");
  }
  if (fs::weakly_canonical(fs::absolute(selection.out)) == fs::weakly_canonical(fs::absolute(command.baseline_out))) {
    throw bad_input("--out and --baseline-out must differ");
  }
  const std::vector<Experiment> experiments = read_experiments(selection);
  for (const std::string& report : {selection.out, command.baseline_out}) {
    require_report_place(report, selection.configs);
    require_no_overwrite(experiments, report);
    for (const std::string& file : command.baselines) {
      if (same_file(file, report)) throw bad_input("the report would overwrite the baseline {}", file);
    }
  }

  catch_interruptions();
  const TemporaryFolder scratch;
  const Draft baseline(baseline_of(command));
  const Draft candidate({"candidate", selection.out});
  const Measure measure = [&](Side side, int processes, const std::vector<std::string>& ids) {
    const Path list = scratch.path() / "undecided";
    write_atomically(list, {join(ids, "\n")});
    std::vector<std::string> arguments{
        "--device", selection.device, "--repeat", std::to_string(processes), "--repeat-only", list};
    if (!selection.filter.empty()) arguments.push_back("--filter=" + selection.filter);
    if (!selection.experiment.empty()) arguments.push_back("--experiment=" + selection.experiment);
    for (const std::string& config : selection.configs) arguments.push_back(fs::absolute(find_config(config)));
    if (side == Side::candidate && processes > 1)
      fmt::print(stderr, "assay: process {} a side, for {} cases\n", processes, ids.size());
    Results results = (side == Side::baseline ? baseline : candidate).extend(arguments);
    selection.device = device_of(results, selection.device);
    return results;
  };
  const CompareOptions options{command.threshold};
  const GateResults results = run_gate(measure, options, command.most_processes);
  baseline.publish();
  candidate.publish();
  return print_comparison(results.baseline, results.candidate, options);
}

}  // namespace assay
