#include "harness/compare/merge.hpp"

#include "harness/cli/commands.hpp"
#include "harness/export/replaceable.hpp"
#include "harness/report/report_reader.hpp"
#include "harness/report/report_writer.hpp"
#include "harness/support/output_file.hpp"
#include "harness/support/text.hpp"
#include "harness/terminal/print.hpp"

namespace assay {

Exit execute(const MergeCommand& command) {
  if (command.out.empty()) throw bad_input("--out must name a file");
  const ReportPlace place(command.out);
  Merger merger(command.out);
  for (const std::string& file : command.reports) {
    if (same_file(file, command.out)) throw bad_input("--out would overwrite the report {}", file);
    merger.add(read_report(file));
  }
  place.make_room();
  const std::vector<std::string> gaps = merger.gaps();
  Report merged = std::move(merger).finish();
  const Tally tally = merged.tally();
  const Exit exit = merged.exit_of_cases();
  std::ranges::for_each(merged.omissions(), print_error);
  write_report(std::move(merged));
  if (!is_stream(command.out)) print_line(fmt::format("{}; the report is in {}", tally.text(), printable(command.out)));
  if (gaps.empty()) return exit;
  print_error(fmt::format("{} is marked incomplete: {}", command.out, join(gaps, "; ")));
  return graver(exit, Exit::incomparable);
}

}  // namespace assay
