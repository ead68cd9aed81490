#include "harness/cli/commands.hpp"
#include "harness/export/replaceable.hpp"
#include "harness/export/winners.hpp"
#include "harness/report/report_reader.hpp"
#include "harness/support/output_file.hpp"

namespace assay {

Exit execute(const ExportCommand& command) {
  const std::vector<std::string> files = report_files(command.reports);
  for (const std::string& file : files) {
    if (same_file(file, command.out)) throw bad_input("--out would overwrite the report {}", file);
  }
  const ExportFormat& format = *std::ranges::find(export_formats(), command.format, &ExportFormat::name);
  const bool prints = command.out.empty() || command.out == "-";
  const bool is_winners = format.name == winners_format().name;
  if (!prints) require_replaceable(command.out, is_winners ? FileKind::winners : FileKind::exported);
  const CompareOptions options{command.threshold};
  const std::string text = format.write_files != nullptr ? format.write_files(files, options)
                                                         : format.write(reports_to_export(files), options);
  if (prints) {
    write_standard_output(text);
  } else if (is_winners) {
    update_winners(command.out, read_reports(files));
  } else {
    write_atomically(command.out, {text});
  }
  return Exit::ok;
}

}  // namespace assay
