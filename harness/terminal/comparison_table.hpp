#pragma once

#include "harness/compare/comparison.hpp"

namespace assay {

/// Compares, prints the verdicts to standard output, and returns the exit code that they call for.
Exit print_comparison(const Report& baseline, const Report& candidate, const CompareOptions& options);

}  // namespace assay
