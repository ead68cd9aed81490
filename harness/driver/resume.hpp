#pragma once

#include "harness/config/plan.hpp"
#include "harness/report/report.hpp"

namespace assay {

struct EarlierRun {
  Environment environment;
  std::map<std::size_t, CaseRecord> records;  ///< By position in the plan
};

/// What the report at `head.file` has already done of `plan`, less the cases that were skipped or cut short,
/// or whose code has changed. Refuses a report of another device, build, config or data than `head` describes, and for
/// a gate, which must compare one version throughout, any change of code.
EarlierRun read_earlier_run(const Report& head, const Plan& plan, const std::vector<Hashes>& given_hashes,
                            bool is_gate_side);

}  // namespace assay
