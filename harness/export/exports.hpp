#pragma once

// Other views of reports. In each, whatever a user named or a plugin said stays text.

#include "harness/compare/comparison.hpp"

namespace assay {

using Reports = std::vector<Results>;

std::string as_markdown(const Reports& reports, const CompareOptions& options);
std::string as_html(const Reports& reports, const CompareOptions& options);
std::string as_junit(const Reports& reports);
std::string as_csv(const Reports& reports);
std::string as_google_benchmark(const Reports& reports);

/// A later report against the first, across devices if it must be. Nothing if they share no case, as shards don't.
inline std::optional<Comparison> against_first(const Reports& reports, std::size_t later, CompareOptions options) {
  if (later == 0) return std::nullopt;
  options.across_devices |= obstacle_to_judging(reports[0], reports[later]).has_value();
  Comparison comparison = compare(reports[0], reports[later], options);
  return comparison.shares_a_case() ? std::optional(std::move(comparison)) : std::nullopt;
}

/// A report as an export names it. An export is published, so it holds no absolute path.
inline std::string label_of(const Results& report) {
  return report.file.is_absolute() ? report.file.filename().string() : report.file.string();
}

}  // namespace assay
