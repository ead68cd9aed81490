#include "harness/compare/gate.hpp"

#include "harness/cli/baseline.hpp"
#include "harness/cli/selection.hpp"
#include "harness/driver/gate_side.hpp"
#include "harness/export/replaceable.hpp"
#include "harness/report/report_writer.hpp"
#include "harness/support/interruption.hpp"
#include "harness/support/output_file.hpp"
#include "harness/support/text.hpp"
#include "harness/terminal/comparison_table.hpp"
#include "harness/terminal/print.hpp"

namespace assay {
namespace {

namespace fs = std::filesystem;

void require_valid(const GateCommand& command) {
  const SelectionOptions& selection = command.selection;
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
}

/// The device on which a report's cases ran.
std::string device_of(const Report& report, const std::string& asked) {
  const auto on_gpu = std::ranges::find_if(report.cases, [](const CaseRecord& each) { return each.device != "cpu"; });
  if (on_gpu != report.cases.end()) return on_gpu->device;
  return report.environment.device.is_cpu() ? "cpu" : asked;
}

std::vector<std::string> run_arguments(const SelectionOptions& selection, int processes, const Path& undecided) {
  std::vector<std::string> arguments{"--device",      selection.device, "--repeat", std::to_string(processes),
                                     "--repeat-only", undecided};
  if (!selection.filter.empty()) arguments.push_back("--filter=" + selection.filter);
  if (!selection.experiment.empty()) arguments.push_back("--experiment=" + selection.experiment);
  for (const std::string& config : selection.configs) arguments.push_back(fs::absolute(find_config(config)));
  return arguments;
}

/// A later step of a CI job would otherwise take an earlier gate's reports for those of one that broke off.
void remove_stale_reports(const GateCommand& command) {
  for (const Path report : {command.selection.out, command.baseline_out}) {
    if (!is_stream(report) && is_replaceable(report)) fs::remove(fs::weakly_canonical(report));
  }
}

}  // namespace

Exit execute(const GateCommand& command) {
  require_valid(command);
  catch_interruptions();
  const Baseline old = baseline_from(command.baselines);
  const GateSide baseline("baseline", command.baseline_out, old.program, old.plugins);
  const GateSide candidate("candidate", command.selection.out, own_program(), loaded_plugin_paths());
  remove_stale_reports(command);

  const TemporaryFolder scratch;
  SelectionOptions selection = command.selection;
  std::optional<Report> wrong_candidate;
  const Measure measure = [&](Side side, int processes, const std::vector<std::string>& ids) {
    const Path undecided = scratch.path() / "undecided";
    write_atomically(undecided, {join(ids, "\n")});
    if (side == Side::candidate && processes > 1)
      print_error(fmt::format("process {} a side, for {} cases", processes, ids.size()));
    Report report =
        (side == Side::baseline ? baseline : candidate).extend(run_arguments(selection, processes, undecided));
    selection.device = device_of(report, selection.device);
    if (side == Side::candidate && report.tally().failed > 0) wrong_candidate = report;
    if (side == Side::baseline && processes == 1)
      std::ranges::for_each(std::array{selection.out, command.baseline_out}, require_replaceable);
    return report;
  };
  const CompareOptions options{command.threshold};
  try {
    const GateReports reports = run_gate(measure, options, command.max_processes);
    baseline.publish();
    candidate.publish();
    return print_comparison(reports.baseline, reports.candidate, options);
  } catch (const Failure& failure) {
    // A wrong kernel is wrong whatever became of the baseline.
    if (!wrong_candidate || !is_replaceable(selection.out) || !is_replaceable(command.baseline_out)) throw;
    print_error(failure.what());
    const Report nothing{
        .file = command.baseline_out, .complete = false, .environment = {wrong_candidate->environment.device}};
    write_report(nothing);
    candidate.publish();
    return print_comparison(nothing, *wrong_candidate, options);
  }
}

}  // namespace assay
