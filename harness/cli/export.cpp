#include "harness/cli/commands.hpp"
#include "harness/export/exports.hpp"

namespace assay {

Exit execute(const ExportCommand& command) {
  Reports reports;
  for (const std::string& file : command.reports) {
    if (same_file(file, command.out)) throw bad_input("--out would overwrite the report {}", file);
    reports.push_back(read_results(file));
  }
  std::string text;
  if (command.format == "html") text = as_html(reports, {command.threshold});
  if (command.format == "markdown") text = as_markdown(reports, {command.threshold});
  if (command.format == "junit") text = as_junit(reports);
  if (command.format == "csv") text = as_csv(reports);
  if (command.format == "gbench") text = as_google_benchmark(reports);
  if (command.out.empty() || command.out == "-") {
    fmt::print("{}", text);
  } else {
    write_atomically(command.out, {text});
  }
  return Exit::ok;
}

}  // namespace assay
