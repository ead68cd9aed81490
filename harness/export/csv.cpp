#include "harness/export/exports.hpp"
#include "harness/report/codec.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

/// A spreadsheet takes a cell that starts with one of these for a formula, unless an apostrophe comes first.
std::string text_cell(const std::string& text) {
  const std::size_t start = text.find_first_not_of(" \n");
  const bool formula =
      start != std::string::npos && std::string_view("=+-@").find(text[start]) != std::string_view::npos;
  std::string cell = formula ? "\"'" : "\"";
  for (const char c : printable(text)) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

std::string number_cell(std::optional<double> value) { return value ? fmt::format("{}", *value) : ""; }

constexpr std::string_view case_columns =
    "report,device,id,name,op,dtype,params,pass,variant,status,reason,share_of_bound,";

std::string as_csv(const Reports& reports, const CompareOptions& /*options*/) {
  std::string text =
      std::string(case_columns) + "mode,median_ns,noise,processes,gb_s,gop_s,share_of_ceiling,tflop_s,compute\r\n";
  for (const Report& report : reports) {
    for (const CaseRecord& record : report.cases) {
      std::vector<std::string> cells{label_of(report),
                                     report.environment.device.name,
                                     record.id,
                                     record.name,
                                     record.op,
                                     record.dtype,
                                     json_text(to_json(record.params)),
                                     record.pass,
                                     record.variant,
                                     std::string(name_of(record.status)),
                                     record.reason};
      std::ranges::transform(cells, cells.begin(), text_cell);
      cells.push_back(number_cell(record.share_of_bound()));
      const std::size_t width = cells.size() + 8;
      if (const TimingRecord* timing = record.any_timing()) {
        const double nanoseconds = std::max(timing->median_ns, 1.0);
        cells.insert(cells.end(),
                     {std::string(name_of(timing->mode)), number_cell(timing->median_ns), number_cell(timing->noise),
                      std::to_string(timing->process_medians_ns.size()), number_cell(timing->bytes / nanoseconds),
                      number_cell(timing->operations / nanoseconds), number_cell(timing->share_of_ceiling),
                      number_cell(timing->operations / nanoseconds / 1000)});
      }
      cells.resize(width);
      cells.push_back(record.arithmetic_text());
      text += join(cells, ",") + "\r\n";
    }
  }
  return text;
}

}  // namespace

ExportFormat csv_format() {
  return {"csv", as_csv, [](std::string_view file) { return file.starts_with(case_columns); }};
}

}  // namespace assay
