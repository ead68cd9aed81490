#pragma once

// A case's entry in a report, and what follows from it.

#include "harness/support/failure.hpp"
#include "harness/support/files.hpp"
#include "harness/support/json.hpp"

namespace assay {

inline constexpr const char* no_gpu_notice = "No GPU kernel ran. Results on the CPU show nothing about a kernel.";

/// Adds to a timed case its rates, and their share of the ceilings measured in the same run.
void add_rates(Json& entry, const Json& environment);

/// Adds another process's outcome to a case's entry. If that didn't pass, neither does the case.
void add_repeat(Json& entry, const Json& outcome);

Exit exit_for(const Json& entry);

std::string replay_command(const Path& report, const std::string& id);

}  // namespace assay
