#pragma once

#include "harness/driver/supervisor.hpp"

namespace assay {

/// A config for the smallest case found that ends with the same status as the given one. Paths are relative to `base`.
Verbatim shrink(Supervisor& supervisor, Experiment experiment, const Case& planned, CaseStatus status,
                const Path& base);

}  // namespace assay
