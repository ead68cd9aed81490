#pragma once

#include "harness/gate/baseline.hpp"
#include "harness/report/report.hpp"

namespace assay {

/// With absolute paths.
LoadedCode all_code_of(const Report& report);

/// Refuses a gate in which a side has loaded the other's code, so that a change to it would be compared with itself.
void require_separate(const Baseline& baseline, const LoadedCode& before, const LoadedCode& after);

}  // namespace assay
