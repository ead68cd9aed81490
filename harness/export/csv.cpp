#include "harness/export/exports.hpp"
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

}  // namespace

std::string as_csv(const Reports& reports) {
  std::string text =
      "report,device,id,name,op,dtype,params,pass,variant,status,reason,share_of_bound,"
      "mode,median_ns,noise,processes,gb_s,gop_s,share_of_ceiling\r\n";
  for (const Results& report : reports) {
    for (const CaseResult& result : report.cases) {
      std::vector<std::string> cells{
          label_of(report),         report.device, result.id,      result.name,   result.op,    result.dtype,
          json_text(result.params), result.pass,   result.variant, result.status, result.reason};
      std::ranges::transform(cells, cells.begin(), text_cell);
      cells.push_back(number_cell(result.share_of_bound()));
      const std::size_t width = cells.size() + 7;
      if (const auto& timing = result.timing) {
        const double nanoseconds = std::max(timing->median_ns, 1.0);
        cells.insert(cells.end(),
                     {timing->mode, number_cell(timing->median_ns), number_cell(timing->noise),
                      std::to_string(timing->process_medians_ns.size()), number_cell(timing->bytes / nanoseconds),
                      number_cell(timing->operations / nanoseconds), number_cell(timing->share_of_ceiling)});
      }
      cells.resize(width);
      text += join(cells, ",") + "\r\n";
    }
  }
  return text;
}

}  // namespace assay
