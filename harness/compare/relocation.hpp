#pragma once

// A report's paths are relative to itself, so they change when its cases move to another.

#include "harness/report/report.hpp"

namespace assay {

/// A path in the report `from`, as the report `to` must spell it.
std::string relocated(const std::string& path, const Path& from, const Path& to);

void relocate_files(StoredExperiment& experiment, const Path& from, const Path& to);

}  // namespace assay
