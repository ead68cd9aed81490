#pragma once

// A report's paths are relative to itself, so they change when its cases move to another.

#include "harness/report/report.hpp"

namespace assay {

void relocate_files(StoredExperiment& experiment, const Path& from, const Path& to);
void relocate_files(LoadedCode& code, const Path& from, const Path& to);

}  // namespace assay
