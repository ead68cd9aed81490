#pragma once

#include "harness/report/report.hpp"

namespace assay {

/// The commit with this name, in the checkout that holds the working directory, or else a label with the present time.
/// An empty name stands for the checkout's own commit, and outside a checkout gives nothing.
std::optional<ReportSubject> subject_named(const std::string& commit);

}  // namespace assay
