#pragma once

#include "harness/gate/baseline.hpp"
#include "harness/report/report.hpp"

namespace assay {

/// Refuses a gate in which a side has loaded the other's code, so that a change to it would be compared with itself.
void require_separate(const Baseline& baseline, const Report& baselines_report, const Report& candidates_report);

}  // namespace assay
