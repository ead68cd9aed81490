#pragma once

#include "harness/report/report_reader.hpp"

namespace assay {

struct ReportPart {
  Path file;
  const Report* report;
};

/// Joins the shards of a suite, reports of different cases, or repeats of the same cases, and writes the result to
/// `out`, unless that is empty. Returns what is missing from it; the report is then marked incomplete.
std::vector<std::string> merge_reports(const std::vector<ReportPart>& parts, const Path& out);

}  // namespace assay
