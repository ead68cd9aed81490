#include "harness/cli/command_line.hpp"

#include <CLI/CLI.hpp>
#include <csignal>

#include "harness/catalog/plugins.hpp"
#include "harness/cli/commands.hpp"
#include "harness/cli/process_guard.hpp"
#include "harness/driver/worker.hpp"
#include "harness/export/exports.hpp"
#include "harness/report/build_info.hpp"
#include "harness/support/interruption.hpp"
#include "harness/support/text.hpp"
#include "harness/terminal/print.hpp"
#include "harness/tools/sanitizer.hpp"

namespace assay {
namespace {

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", fmt::format("assay {} ({})", build_info().version, build_info().revision));
    app_.require_subcommand(0, 1);
    add_run();
    add_judge();
    add_tune();
    add_replay();
    add_compare();
    add_gate();
    add_explain();
    add_history();
    add_merge();
    add_export();
    add_profile();
    add_sanitize();
    auto& doctor =
        add("doctor", "Show the devices and tools, and measure the timer's error, the ceilings and the noise", doctor_);
    doctor.add_option("--device", doctor_.device, "auto, cpu, cuda or cuda:N[,N...]")->capture_default_str();
    doctor.add_flag("--self-test", doctor_.self_test,
                    "Instead of measuring, run the conformance data and planted faults");
    add_list();
    add("describe", "Show an op's parameters and tensors, and an example config", describe_)
        .add_option("OP", describe_.op)
        ->required();
    add_new();
  }

  Exit run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? Exit::ok : Exit::bad_input;
    }
    if (!chosen_) throw bad_input("a command is needed\n\n{}", app_.help());
    if (app_.got_subcommand("run")) tolerate_broken_scripts(print_error);
    for (const std::string& plugin : plugins_) load_plugin(plugin);
    return chosen_();
  }

 private:
  template <class Command>
  CLI::App& add(const char* name, const char* summary, const Command& command) {
    CLI::App& parser = *app_.add_subcommand(name, summary);
    parser.add_option("--plugin", plugins_, "Load a library or Python file of ops; may be repeated")
        ->type_name("LIB")
        ->allow_extra_args(false);
    parser.callback([this, &command] { chosen_ = [&command] { return execute(command); }; });
    return parser;
  }

  static void add_selection(CLI::App& parser, SelectionOptions& selection) {
    parser.add_option("CONFIG", selection.configs, "JSON configs, or shipped ones by name, such as smoke")->required();
    add_selection_options(parser, selection);
  }

  static void add_selection_options(CLI::App& parser, SelectionOptions& selection) {
    parser.add_option("--out", selection.out, "Where to write the report")->type_name("FILE")->capture_default_str();
    parser.add_option("--device", selection.device, "auto, cpu, cuda or cuda:N[,N...]")->capture_default_str();
    parser.add_option("--filter", selection.filter, "Only cases whose id matches")->type_name("REGEX");
    parser.add_option("--experiment", selection.experiment, "Only this one, as `list --experiments` names it");
    parser.add_option("--shard", selection.shard, "Only part I of N, counting from 1")->type_name("I/N");
  }

  static void add_threshold(CLI::App& parser, double& threshold,
                            const char* meaning = "The slowdown that is a regression, unless the config sets one") {
    const auto is_share = [](const std::string& text) {
      const double value = std::strtod(text.c_str(), nullptr);
      return value >= 0 && value < 1 ? "" : "must be a share from 0 to 1, such as 0.05 for 5%";
    };
    parser.add_option("--threshold", threshold, meaning)->check(is_share)->capture_default_str();
  }

  template <class Command>
  static void add_case_options(CLI::App& parser, Command& command) {
    parser.add_flag("--no-timing", command.no_timing, "Only check");
    parser.add_flag("--time-failures", command.time_failures,
                    "Also time variants whose results are wrong; they still fail");
    parser.add_option("--dump", command.dump, "Save inputs, outputs and the reference as .npy files")->type_name("DIR");
  }

  static void add_run_options(CLI::App& parser, RunCommand& run) {
    add_case_options(parser, run);
    parser.add_flag("--kernels", run.kernels, "Also show each kernel's own time, registers, shared memory and spills");
    parser.add_flag("--resume", run.resume, "Keep the cases that the report already holds, and run the rest");
    parser.add_option("--repeat", run.repeat, "Time each case in this many processes")->check(CLI::Range(1, 1000));
    parser.add_option("--commit", run.commit, "What `history` calls this run; by default, the checkout's commit")
        ->type_name("ID");
  }

  void add_run() {
    CLI::App& parser = add("run", "Check and time every case, and write a report", run_);
    add_selection(parser, run_.selection);
    add_run_options(parser, run_);
    parser.add_option("--repeat-only", run_.repeat_only, "Repeat only the ids listed here, one to a line")
        ->type_name("FILE");
    parser.add_flag("--as-baseline", run_.selection.as_baseline,
                    "For gate: ignore the configs' plugins and unknown experiments");
    parser.add_flag("--when-told", run_.when_told, "For gate: wait for a line of input, and stay until that ends")
        ->group("");
  }

  static void add_containment(CLI::App& parser, ContainmentOptions& containment) {
    parser.add_option("--readable", containment.readable, "A file or folder that solutions may read; may be repeated")
        ->type_name("PATH")
        ->allow_extra_args(false);
    parser.add_option("--memory", containment.memory_gb, "What a solution may take of the host's; by default half")
        ->type_name("GB")
        ->check(CLI::PositiveNumber);
    parser.add_flag("--no-containment", containment.is_off, "Run solutions with all your rights");
  }

  static void add_grading_options(CLI::App& parser, JudgeCommand& judge) {
    parser.add_option("--dtype,--precision", judge.dtypes, "For KernelBench: f32, f16, bf16, or several with commas")
        ->delimiter(',')
        ->allow_extra_args(false);
    parser.add_option("--compute", judge.compute, "The arithmetic that solutions may use; by default, eager PyTorch's");
    parser.add_option("--accumulate", judge.accumulate, "The type of their sums, where that is narrower than f32");
    parser.add_flag("--own-data", judge.own_data, "Try no signed or rescaled inputs, and no other weights");
    parser.add_flag("--eager-only", judge.eager_only, "Don't time the reference under torch.compile");
    parser.add_flag("--require-own-kernel", judge.requires_own_kernel, "Fail a solution if no kernel of its own runs");
    parser
        .add_option("--timeout", judge.timeout_seconds,
                    "The seconds that a solution may take in all, apart from compiling")
        ->check(CLI::Range(0.01, 86400.0))
        ->capture_default_str();
    parser
        .add_option("--jobs", judge.jobs,
                    "How many solutions run at once on a device; by default one for two cores, up to 8")
        ->check(CLI::Range(1, 256));
    add_containment(parser, judge.containment);
  }

  void add_judge() {
    CLI::App& parser =
        add("judge", "Judge solutions to KernelBench, SOL-ExecBench or flashinfer-bench problems", judge_);
    parser.add_option("PROBLEM", judge_.problem, "A problem's file, or a folder of problems")->required();
    parser.add_option("SOLUTION", judge_.solutions, "Solutions' files, or folders of them")->required();
    add_selection_options(parser, judge_.run.selection);
    add_run_options(parser, judge_.run);
    add_grading_options(parser, judge_);

    CLI::App& server = *add("grader", "For Python's Grader: judge what its input names", grader_).group("");
    server.add_option("--device", grader_.judge.run.selection.device);
    server.add_flag("--no-timing", grader_.judge.run.no_timing);
    add_grading_options(server, grader_.judge);
  }

  void add_tune() {
    CLI::App& parser = add("tune", "Find the fastest configuration of a variant that passes the checks", tune_);
    add_selection(parser, tune_.selection);
    parser.add_option("--winners", tune_.winners, "Where to write the winners")
        ->type_name("FILE")
        ->capture_default_str();
    const auto is_duration = [](const std::string& text) {
      return std::strtod(text.c_str(), nullptr) > 0 ? "" : "must be a number of seconds above 0";
    };
    parser.add_option("--budget", tune_.budget_seconds, "End the search after about this long")
        ->type_name("SECONDS")
        ->check(is_duration);
    parser.add_option("--jobs", tune_.jobs, "How many processes may compile at once; by default one a core, up to 16")
        ->check(CLI::Range(1, 256));
    parser.add_flag("--exhaustive", tune_.exhaustive, "Check and time every configuration in full");
    parser.add_flag("--resume", tune_.resume, "Go on with the searches that the report holds");
  }

  void add_compare() {
    CLI::App& parser = add("compare", "Judge each case of later reports against the first", compare_);
    parser.add_option("REPORT", compare_.reports, "The baseline, then one or more others")->required()->expected(2, -1);
    add_threshold(parser, compare_.threshold);
    parser.add_flag("--across-devices", compare_.across_devices,
                    "Show other GPU models or modes, without a speed verdict");
  }

  void add_gate() {
    CLI::App& parser = add("gate", "Run a baseline and this build in turns on one GPU, then compare them", gate_);
    add_selection(parser, gate_.selection);
    parser
        .add_option("--baseline", gate_.baselines,
                    "git:REVISION, an older checkout, or another version of the program, a plugin or the winners; may "
                    "be repeated")
        ->type_name("PATH")
        ->required()
        ->allow_extra_args(false);
    parser
        .add_option("--shared", gate_.shared,
                    "A file or folder of the project that both sides may load; may be repeated")
        ->type_name("PATH")
        ->allow_extra_args(false);
    parser.add_option("--baseline-out", gate_.baseline_out, "Where to write the baseline's report")
        ->type_name("FILE")
        ->capture_default_str();
    add_threshold(parser, gate_.threshold);
    parser.add_option("--max-repeat", gate_.max_processes, "The most processes a side to spend on an undecided case")
        ->check(CLI::Range(min_gate_processes, 1000))
        ->capture_default_str();
    parser.add_flag("--no-counters", gate_.no_counters,
                    "Explain slower cases without Nsight Compute, which is quicker");
  }

  void add_explain() {
    CLI::App& parser = *add("explain", "For gate: trace cases, and read their counters", explain_).group("");
    add_selection(parser, explain_.selection);
    parser.add_flag("--as-baseline", explain_.selection.as_baseline);
    parser.add_option("--ids", explain_.ids)->required();
    parser.add_option("--counters-for", explain_.counters_for);
  }

  void add_history() {
    CLI::App& parser = add("history", "Find steps and drift in the reports of many commits", history_);
    parser.add_option("REPORT", history_.reports, "Reports, or folders of them")->required();
    add_threshold(parser, history_.threshold, "The smallest change of a time that counts");
    parser.add_option("--since", history_.since, "Leave out what came before this commit")->type_name("ID");
    parser.add_flag("--json", history_.json, "As JSON");
  }

  void add_merge() {
    CLI::App& parser = add("merge", "Join the reports of shards or of repeats", merge_);
    parser.add_option("REPORT", merge_.reports)->required();
    parser.add_option("--out", merge_.out)->type_name("FILE")->required();
  }

  void add_export() {
    CLI::App& parser = add("export", "Write reports in another format", export_);
    parser.add_option("REPORT", export_.reports, "In HTML and Markdown, later ones are compared with the first")
        ->required();
    parser.add_option("--format", export_.format)->check(CLI::IsMember(names_in(export_formats())))->required();
    parser.add_option("--out", export_.out, "By default, standard output")->type_name("FILE");
    add_threshold(parser, export_.threshold);
  }

  void add_profile() {
    CLI::App& parser = add("profile", "Run cases under Nsight Compute or Nsight Systems", profile_);
    add_selection(parser, profile_.selection);
    parser.add_option("--tool", profile_.tool)->check(CLI::IsMember({"ncu", "nsys"}))->capture_default_str();
    parser
        .add_option("--tool-arg", profile_.tool_arguments,
                    "For the tool, as in --tool-arg=--set=basic; may be repeated")
        ->allow_extra_args(false);
    parser.add_option("--profiles", profile_.folder, "Where to keep the tool's own reports")
        ->type_name("DIR")
        ->capture_default_str();
  }

  void add_replay() {
    CLI::App& parser = add("replay", "Run one case of a report again, on the same bytes", replay_);
    parser.add_option("REPORT", replay_.report)->required();
    parser.add_option("CASE_ID", replay_.id)->required();
    parser.add_option("--out", replay_.out, "Also write a report of this run")->type_name("FILE");
    parser.add_option("--device", replay_.device, "By default, the kind of device that the case ran on");
    add_case_options(parser, replay_);
    add_containment(parser, replay_.containment);
  }

  void add_list() {
    CLI::App& parser = add("list", "List the ops and their variants", list_);
    CLI::Option* json = parser.add_flag("--json", list_.json, "As JSON");
    CLI::Option* markdown =
        parser.add_flag("--markdown", list_.markdown, "As a reference page, with parameters and tensors")
            ->excludes(json);
    parser.add_option("--experiments", list_.experiments_of, "List a config's experiments instead")
        ->type_name("CONFIG")
        ->excludes(markdown);
  }

  void add_new() {
    CLI::App& parser = add("new", "Write a working plugin project", new_);
    parser.add_option("NAME", new_.name, "Its folder and op name")->required();
    parser.add_flag("--python", new_.python, "In Python and Triton, not in C++ and CUDA");
  }

  void add_sanitize() {
    CLI::App& parser = add("sanitize", "Run cases under compute-sanitizer; its findings fail them", sanitize_);
    add_selection(parser, sanitize_.selection);
    parser.add_option("--tool", sanitize_.tools, "By default memcheck; may be repeated")
        ->check(CLI::IsMember(std::vector<std::string>(sanitizer_tools.begin(), sanitizer_tools.end())))
        ->allow_extra_args(false);
  }

  CLI::App app_{"Assay checks a GPU kernel, then measures it.", "assay"};
  std::function<Exit()> chosen_;
  std::vector<std::string> plugins_;
  RunCommand run_;
  JudgeCommand judge_;
  GraderCommand grader_;
  TuneCommand tune_;
  ReplayCommand replay_;
  CompareCommand compare_;
  GateCommand gate_;
  ExplainCommand explain_;
  HistoryCommand history_;
  MergeCommand merge_;
  ExportCommand export_;
  ProfileCommand profile_;
  DoctorCommand doctor_;
  SanitizeCommand sanitize_;
  ListCommand list_;
  DescribeCommand describe_;
  NewCommand new_;
};

int report_error(const std::exception& error, Exit exit) {
  print_error(error.what());
  return static_cast<int>(exit);
}

/// Memory may run out where no exception can pass, as in a destructor or a parallel loop.
void end_plainly_without_memory() {
  static const std::terminate_handler usual = std::set_terminate([] {
    try {
      if (const std::exception_ptr error = std::current_exception()) std::rethrow_exception(error);
    } catch (const std::bad_alloc&) {
      std::fputs("assay: out of host memory\n", stderr);
      exit_at_once(settle_exit_code(static_cast<int>(Exit::machine)));
    } catch (...) {  // NOLINT(bugprone-empty-catch): the usual handler names it
    }
    usual();
  });
}

int run_command(int argc, char** argv) {
  try {
    if (const std::string_view word = argc == 2 ? argv[1] : "";
        word == worker_command || word == contained_worker_command)
      return serve_driver();
    guard_exit_code();
    end_plainly_without_memory();
    pinned_program();
    return static_cast<int>(CommandLine().run(argc, argv));
  } catch (const Interrupted& interrupted) {
    std::raise(interrupted.signal);  // The handler has reset itself, so the shell sees the usual death
    return 128 + interrupted.signal;
  } catch (const Failure& failure) {
    return report_error(failure, failure.exit());
  } catch (const std::filesystem::filesystem_error& error) {
    return report_error(error, Exit::bad_input);
  } catch (const std::bad_alloc&) {
    return report_error(std::runtime_error("out of host memory"), Exit::machine);
  } catch (const std::exception& error) {
    return report_error(error, Exit::wrong);
  }
}

}  // namespace

int run_program_main(int argc, char** argv) {
  reserve_standard_streams();
  return settle_exit_code(run_command(argc, argv));
}

}  // namespace assay
