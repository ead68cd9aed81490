#pragma once

// The settings that decide a bound: `tolerance` by output, and `compute` and `accumulate` by variant.

#include "harness/config/experiment.hpp"
#include "harness/support/document.hpp"

namespace assay {

void read_accuracy_settings(const Node& node, Settings& settings);
void add_accuracy_settings(const Settings& settings, Json& json);

/// Refuses an output or a variant that `node` names and none of the ops has.
void require_known_names(const Node& node, const std::vector<const Declaration*>& ops);

/// Drops what a config's own settings say of other ops' outputs and variants.
void keep_known_names(Settings& settings, const Declaration& op);

}  // namespace assay
