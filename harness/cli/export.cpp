#include "harness/cli/commands.hpp"
#include "harness/export/exports.hpp"
#include "harness/export/replaceable.hpp"
#include "harness/report/report_reader.hpp"
#include "harness/support/output_file.hpp"

namespace assay {

Exit execute(const ExportCommand& command) {
  const std::vector<std::string> files = report_files(command.reports);
  for (const std::string& file : files) {
    if (same_file(file, command.out)) throw bad_input("--out would overwrite the report {}", file);
  }
  const ExportFormat& format = *std::ranges::find(export_formats(), command.format, &ExportFormat::name);
  const std::string text = format.write(read_reports(files), {command.threshold});
  if (command.out.empty() || command.out == "-") {
    write_standard_output(text);
  } else {
    require_replaceable(command.out);
    write_atomically(command.out, {text});
  }
  return Exit::ok;
}

}  // namespace assay
