#pragma once

// Configs to experiments, and back.

#include "harness/config/experiment.hpp"
#include "harness/config/given_tensors.hpp"
#include "harness/support/document.hpp"

namespace assay {

enum class Reading {
  strict,
  /// A gate's baseline reads the candidate's config: it ignores the plugins, and leaves out what it doesn't know.
  as_baseline,
  /// It ignores `tuning`, which may name the very file that is about to be made.
  for_tuning,
};

/// Loads the config's plugins, expands its sweeps and checks everything but its tensors' values.
std::vector<Experiment> read_config(const Path& path, Reading reading = Reading::strict);
std::vector<Experiment> read_config(const Node& root, const Path& base, Reading reading = Reading::strict);

/// Reads what `experiment_json` wrote.
Experiment read_resolved_experiment(const Node& node, const TensorScope& scope);

/// Every setting spelt out, as a config in the folder `base` would hold it.
Json experiment_json(const Experiment& experiment, const Path& base, const SharedLiterals& shared = {});

/// A config around `experiments`, naming the loaded plugins.
Json config_json(Json experiments, const Path& base);

Json param_json(const ParamValue& value);
Json params_json(const Params& params);

/// Settles the parameters that `experiment` leaves out, and refuses what its op doesn't accept. Throws `ParamError`.
void resolve(Experiment& experiment);

}  // namespace assay
