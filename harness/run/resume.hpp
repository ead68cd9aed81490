#pragma once

#include "harness/run/preflight.hpp"
#include "harness/support/json.hpp"

namespace assay {

struct EarlierRun {
  Json environment;
  std::map<std::size_t, Json> entries;  ///< By position in the plan
};

/// What a stored report has already done of `plan`. Refuses a report of another device, build, config or data.
EarlierRun read_earlier_run(const Path& report, const Plan& plan, const Json& environment,
                            const std::vector<Hashes>& given_hashes);

}  // namespace assay
