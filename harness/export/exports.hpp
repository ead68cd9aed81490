#pragma once

// Other views of reports. In each, whatever a user named or a plugin said stays text.

#include <span>

#include "harness/compare/comparison.hpp"

namespace assay {

using Reports = std::vector<Report>;

struct ExportFormat {
  std::string name;
  std::string (*write)(const Reports& reports, const CompareOptions& options);
  bool (*recognises)(std::string_view file);  ///< Whether a file is such an export, and so may be replaced
};

std::span<const ExportFormat> export_formats();

ExportFormat html_format();
ExportFormat markdown_format();
ExportFormat junit_format();
ExportFormat csv_format();
ExportFormat google_benchmark_format();
ExportFormat winners_format();

/// A later report against the first, across devices if it must be. Nothing if they share no case, as shards don't.
std::optional<Comparison> against_first(const Reports& reports, std::size_t later, CompareOptions options);

/// A report as an export names it. An export is published, so it holds no absolute path.
std::string label_of(const Report& report);

}  // namespace assay
