#pragma once

#include "harness/driver/supervisor.hpp"

namespace assay {

/// Runs the conformance data, which must pass, and planted faults, which must not. Returns whether all was as it should
/// be.
bool run_self_test(Supervisor& supervisor);

}  // namespace assay
