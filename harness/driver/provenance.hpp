#pragma once

// What a report says of the build and the config that made it.

#include "harness/config/plan.hpp"
#include "harness/report/report.hpp"

namespace assay {

/// This program and the plugins that it has loaded.
Software this_software();

/// With paths relative to `folder`.
StoredConfig stored_config(const std::vector<Experiment>& experiments, const Path& folder);

/// Of a plan that still holds the whole suite.
ShardInfo shard_info(const Plan& suite, Shard shard);

/// The experiment that a stored case came from. Loads the plugins that it ran with, unless some are loaded already.
Experiment experiment_to_replay(const Report& report, const CaseRecord& record);

}  // namespace assay
