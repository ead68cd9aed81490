#pragma once

#include "harness/gate/baseline.hpp"

namespace assay {

/// Both sides run the candidate's experiments, but a configuration is part of a kernel, and each side keeps its own.
/// This gives the config as it is if it needs no change, or else writes it to `copy` with the baseline's `tuning`.
Path with_baselines_tuning(const Path& config, const Baseline& baseline, const Path& copy);

}  // namespace assay
