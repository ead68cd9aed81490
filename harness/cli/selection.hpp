#pragma once

#include "harness/cli/commands.hpp"
#include "harness/config/config.hpp"
#include "harness/driver/session.hpp"

namespace assay {

/// A config that isn't there, and has no extension, may be one that ships with the program.
Path find_config(const Path& name);

std::vector<Experiment> read_experiments(const SelectionOptions& selection, Reading reading = Reading::strict);

std::vector<std::string> labels_of(const std::vector<Experiment>& experiments);

/// Keeps those that `--experiment` names.
void select_experiment(const SelectionOptions& selection, std::vector<Experiment>& experiments);

void apply_timing_flags(const RunCommand& command, std::vector<Experiment>& experiments);

SessionOptions session_options(const SelectionOptions& selection);
SessionOptions session_options(const RunCommand& command);

/// For a tool that watches GPU kernels: on one GPU, and untimed.
Session session_under_tool(const std::string& tool, SelectionOptions selection);

/// "cuda:1,0" names "cuda:0" and "cuda:1".
std::vector<std::string> devices_named(const std::string& text);

void require_report_place(const Path& report, const std::vector<std::string>& configs);

/// The folder of configs, schemas and templates that is installed beside the program.
Path shipped_files();

/// Whether a case's id is a line of this file.
std::function<bool(const Case&)> listed_in(const Path& file);

}  // namespace assay
