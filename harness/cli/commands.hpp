#pragma once

// Each command's options and its entry point. Only main.cpp knows the command-line parser.

#include <cmath>
#include <string>
#include <vector>

#include "harness/compare/defaults.hpp"
#include "harness/support/failure.hpp"

namespace assay {

struct SelectionOptions {
  std::vector<std::string> configs;
  std::string out = "assay-report.json";
  std::string device = "auto";
  std::string filter;
  std::string experiment;
  std::string shard;
  bool as_baseline = false;
};

struct RunCommand {
  SelectionOptions selection;
  std::string dump;
  bool no_timing = false;
  bool time_failures = false;
  bool kernels = false;
  bool resume = false;
  int repeat = 1;
  std::string repeat_only;
  bool when_told = false;
  std::string commit;
};

struct ContainmentOptions {
  bool is_off = false;
  double memory_gb = 0;
  std::vector<std::string> readable;
};

struct JudgeCommand {
  RunCommand run;
  std::string problem;
  std::vector<std::string> solutions;
  std::vector<std::string> dtypes;
  std::string compute, accumulate;
  bool own_data = false;
  bool eager_only = false;
  bool requires_own_kernel = false;
  double timeout_seconds = 120;
  std::size_t jobs = 0;
  ContainmentOptions containment;
};

struct GraderCommand {
  JudgeCommand judge;  ///< Without its files
};

struct TuneCommand {
  SelectionOptions selection{.out = "assay-tuning.json"};
  std::string winners = "assay-winners.json";
  double budget_seconds = INFINITY;
  unsigned jobs = 0;
  bool exhaustive = false;
  bool resume = false;
};

struct CompareCommand {
  std::vector<std::string> reports;
  double threshold = default_threshold;
  bool across_devices = false;
};

struct GateCommand {
  SelectionOptions selection;
  std::vector<std::string> baselines;
  std::vector<std::string> shared;
  std::string baseline_out = "assay-baseline.json";
  double threshold = default_threshold;
  int max_processes = default_max_gate_processes;
  bool no_counters = false;
};

/// What a gate asks of each side about its slower cases.
struct ExplainCommand {
  SelectionOptions selection;
  std::string ids;
  std::string counters_for;  ///< The report beside which ncu's is kept. Empty for no counters
};

struct HistoryCommand {
  std::vector<std::string> reports;
  double threshold = default_history_threshold;
  std::string since;
  bool json = false;
};

struct MergeCommand {
  std::vector<std::string> reports;
  std::string out;
};

struct ExportCommand {
  std::vector<std::string> reports;
  std::string format;
  std::string out;
  double threshold = default_threshold;
};

struct ProfileCommand {
  SelectionOptions selection{.out = "assay-profile.json"};
  std::string tool = "ncu";
  std::vector<std::string> tool_arguments;
  std::string folder = "assay-profiles";
};

struct DoctorCommand {
  std::string device = "auto";
  bool self_test = false;
};

struct SanitizeCommand {
  SelectionOptions selection;
  std::vector<std::string> tools{"memcheck"};
};

struct ReplayCommand {
  std::string report;
  std::string id;
  std::string out;
  std::string device;
  std::string dump;
  bool no_timing = false;
  bool time_failures = false;
  ContainmentOptions containment;
};

struct ListCommand {
  bool json = false;
  bool markdown = false;
  std::string experiments_of;
};

struct DescribeCommand {
  std::string op;
};

struct NewCommand {
  std::string name;
  bool python = false;
};

Exit execute(const RunCommand& command);
Exit execute(const JudgeCommand& command);
Exit execute(const GraderCommand& command);
Exit execute(const TuneCommand& command);
Exit execute(const CompareCommand& command);
Exit execute(const GateCommand& command);
Exit execute(const ExplainCommand& command);
Exit execute(const HistoryCommand& command);
Exit execute(const MergeCommand& command);
Exit execute(const ExportCommand& command);
Exit execute(const ProfileCommand& command);
Exit execute(const DoctorCommand& command);
Exit execute(const SanitizeCommand& command);
Exit execute(const ReplayCommand& command);
Exit execute(const ListCommand& command);
Exit execute(const DescribeCommand& command);
Exit execute(const NewCommand& command);

}  // namespace assay
