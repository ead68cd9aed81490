#pragma once

#include "harness/engine/case_loop.hpp"

namespace assay {

/// A config for the smallest case found that ends with the same status as the given one. Paths are relative to `base`.
Verbatim shrink(const CaseRunner& runner, Experiment experiment, const Case& planned, CaseStatus status,
                const Path& base);

}  // namespace assay
