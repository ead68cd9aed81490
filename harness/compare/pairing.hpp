#pragma once

#include "harness/report/report.hpp"

namespace assay {

/// Points into the two reports. One side is null for a case that only the other has.
struct CasePair {
  const CaseRecord* baseline = nullptr;
  const CaseRecord* candidate = nullptr;

  [[nodiscard]] bool both_timed() const { return baseline && candidate && baseline->timing && candidate->timing; }
};

/// In the baseline's order, then the new cases. Those that neither side ran are left out.
std::vector<CasePair> pair_up(const Report& baseline, const Report& candidate);

/// The first parameter to which the two give different values.
std::optional<std::string> changed_param(const CaseRecord& first, const CaseRecord& second);

}  // namespace assay
