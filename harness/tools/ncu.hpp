#pragma once

// Nsight Compute: its options, and what it reports.

#include <functional>

#include "harness/report/case_record.hpp"
#include "harness/support/files.hpp"

namespace assay {

/// ncu replays each kernel dozens of times.
inline constexpr double ncu_slowdown = 30;

/// ncu and nsys expand % in an output's name.
std::string without_macros(const Path& path);

/// Assay's options for ncu, less those that `given` sets itself, and then `given`. Its metrics are added to Assay's.
std::vector<std::string> ncu_options(const std::vector<std::string>& given);

/// The command to put before a worker's, so that ncu sees the kernels within these NVTX ranges.
std::vector<std::string> ncu_wrapper(const std::string& ranges, const Path& native, const Path& log,
                                     const std::vector<std::string>& given);

/// The CSV of a report's raw page.
std::string ncu_table(const Path& native);

/// The counters of each kernel in that table, or of each that ran within this NVTX range.
std::vector<KernelCounters> kernel_counters(std::string_view csv, std::string_view range = "");

/// What went wrong and how to fix it, if ncu's log holds an error.
std::optional<std::string> ncu_obstacle(std::string_view log);

/// Has a worker under `wrapper` give these cases the task `profile`.
using ProfileCases = std::function<void(const std::vector<std::string>& wrapper, const std::vector<std::string>& ids)>;

/// Gives traced cases a `profile`, from one process with cold caches. ncu's own file is kept beside their `report`.
/// Says why not, if it can't.
std::optional<std::string> add_counters(std::vector<CaseRecord>& records, const Path& report, const ProfileCases& run);

}  // namespace assay
