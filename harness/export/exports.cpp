#include "harness/export/exports.hpp"

namespace assay {

std::span<const ExportFormat> export_formats() {
  static const std::array formats{html_format(), markdown_format(),         junit_format(),
                                  csv_format(),  google_benchmark_format(), winners_format()};
  return formats;
}

std::optional<Comparison> against_first(const Reports& reports, std::size_t later, CompareOptions options) {
  if (later == 0) return std::nullopt;
  options.across_devices |= obstacle_to_judging(reports[0], reports[later]).has_value();
  Comparison comparison = compare(reports[0], reports[later], options);
  // A gate's summary must be a comparison even if the baseline ran none of the candidate's variants.
  const auto same_experiment = [&](const CaseRecord& record) {
    const CaseRecord& other = reports[later].cases.front();
    return record.name == other.name && record.op == other.op && record.dtype == other.dtype &&
           record.params == other.params;
  };
  const bool comparable = comparison.shares_a_case() ||
                          (!reports[later].cases.empty() && std::ranges::any_of(reports[0].cases, same_experiment));
  return comparable ? std::optional(std::move(comparison)) : std::nullopt;
}

std::string label_of(const Report& report) {
  return report.file.is_absolute() ? report.file.filename().string() : report.file.string();
}

}  // namespace assay
