#pragma once

#include "harness/report/case_record.hpp"

namespace assay {

/// How the candidate's error has grown, if it has. Both sides are held to the baseline's bound, so that a looser bound
/// hides nothing and a tighter one raises no alarm.
std::optional<std::string> accuracy_loss(const CaseRecord& baseline, const CaseRecord& candidate);

}  // namespace assay
