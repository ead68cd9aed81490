#pragma once

#include "harness/driver/supervisor.hpp"

namespace assay {

/// Simplifies the parameters for as long as the case `fails`.
Experiment smallest_failure(Experiment experiment, const Case& planned,
                            const std::function<bool(const Request&)>& fails);

/// A config for the smallest case found that ends with the same status as the given one. Paths are relative to `base`.
Verbatim shrink(Supervisor& supervisor, Experiment experiment, const Case& planned, CaseStatus status,
                const Path& base);

}  // namespace assay
