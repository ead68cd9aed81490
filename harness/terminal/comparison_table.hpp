#pragma once

#include "harness/compare/comparison.hpp"

namespace assay {

/// Compares, prints the verdicts to standard output, and returns the exit code that they call for.
Exit print_comparison(const Report& baseline, const Report& candidate, const CompareOptions& options);

/// A wrong case gets the command that replays it, unless `replayed_from` is empty.
std::vector<std::string> comparison_lines(const Comparison& comparison, bool across, const Path& replayed_from);

}  // namespace assay
