#pragma once

#include "harness/cli/commands.hpp"
#include "harness/run/session.hpp"

namespace assay {

/// A config that isn't there, and has no extension, may be one that ships with the program.
std::vector<Experiment> read_experiments(const SelectionOptions& selection);

std::vector<std::string> labels_of(const std::vector<Experiment>& experiments);

SessionOptions session_options(const SelectionOptions& selection);

void require_device_name(const std::string& device);

/// The folder of configs, schemas and templates that is installed beside the program.
Path shipped_files();

}  // namespace assay
