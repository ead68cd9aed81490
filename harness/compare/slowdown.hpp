#pragma once

#include "harness/report/case_record.hpp"

namespace assay {

/// Why a case got slower, as far as its two records show.
struct Slowdown {
  std::string cause;                  ///< One sentence, or nothing
  std::vector<std::string> evidence;  ///< A line about the host, and each kernel
};

/// Both were timed. `waits_for_host` says that only a loop of calls is slower.
Slowdown explain_slowdown(const CaseRecord& before, const CaseRecord& after, const DeviceInfo& device,
                          bool waits_for_host);

}  // namespace assay
