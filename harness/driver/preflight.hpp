#pragma once

// What is refused before any case runs or any report is touched.

#include "harness/config/host_inputs.hpp"
#include "harness/config/plan.hpp"

namespace assay {

/// Refuses a report in the place of a plugin or a tensor file.
void require_no_overwrite(const std::vector<Experiment>& experiments, const Path& report);

/// Refuses a folder that a file stands in the way of. An empty path stands for no dump.
void require_dump_folder(const Path& folder);

/// Validates the values of each experiment's own tensors, and returns their hashes.
std::vector<Hashes> validate_data(const Plan& plan);

/// `gpu_bytes` is absent when there is no GPU. A variant's workspace isn't known yet, and isn't counted.
void require_memory(const Plan& plan, std::optional<std::size_t> gpu_bytes);

}  // namespace assay
