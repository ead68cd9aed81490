#include "harness/export/exports.hpp"
#include "harness/report/report_reader.hpp"
#include "harness/support/project.hpp"

namespace assay {

std::span<const ExportFormat> export_formats() {
  static const std::array formats{html_format(), markdown_format(),         junit_format(),
                                  csv_format(),  google_benchmark_format(), winners_format()};
  return formats;
}

Reports reports_to_export(const std::vector<std::string>& files) {
  Reports reports = read_reports(files);
  for (Report& report : reports) {
    add_project_of(report.file);
    for (CaseRecord& record : report.cases) record.hide_outer_folders();
  }
  return reports;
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

}  // namespace assay
