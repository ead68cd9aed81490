#pragma once

#include "harness/run/supervisor.hpp"

namespace assay {

/// A config for the smallest case found that ends with the same status as the given one. Paths are relative to `base`.
Json shrink(Supervisor& supervisor, Experiment experiment, const Case& planned, const std::string& status,
            const Path& base);

}  // namespace assay
