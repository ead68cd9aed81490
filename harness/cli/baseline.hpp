#pragma once

#include "harness/support/program.hpp"

namespace assay {

struct Baseline {
  Program program;
  std::vector<Path> plugins;
};

/// This program and its plugins, with those replaced that a gate's `--baseline` options name.
Baseline baseline_from(const std::vector<std::string>& options);

}  // namespace assay
