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
  /// In place of `write`, for a format that needn't hold every report at once.
  std::string (*write_files)(const std::vector<std::string>& files, const CompareOptions& options) = nullptr;
};

std::span<const ExportFormat> export_formats();

ExportFormat html_format();
ExportFormat markdown_format();
ExportFormat junit_format();
ExportFormat csv_format();
ExportFormat google_benchmark_format();
ExportFormat winners_format();

/// An export is published, so it names no folder above the project, whichever release wrote the reports.
Reports reports_to_export(const std::vector<std::string>& files);

/// A later report against the first, across devices if it must be. Nothing if they share no case, as shards don't.
std::optional<Comparison> against_first(const Reports& reports, std::size_t later, CompareOptions options);

}  // namespace assay
