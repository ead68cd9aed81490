#include "harness/compare/merge.hpp"

#include <deque>

#include "harness/cli/commands.hpp"
#include "harness/report/results.hpp"
#include "harness/report/terminal.hpp"
#include "harness/support/text.hpp"

namespace assay {

Exit execute(const MergeCommand& command) {
  if (command.out.empty()) throw bad_input("--out must name a file");
  std::deque<Report> reports;
  std::vector<ReportPart> parts;
  for (const std::string& file : command.reports) {
    if (same_file(file, command.out)) throw bad_input("--out would overwrite the report {}", file);
    parts.push_back({file, &reports.emplace_back(Path(file))});
    results_of(reports.back(), file);
  }
  const std::vector<std::string> gaps = merge_reports(parts, command.out);
  if (std::filesystem::is_regular_file(command.out)) {
    print_line(fmt::format("{}; the report is in {}", read_results(command.out).tally(), printable(command.out)));
  }
  if (!gaps.empty()) throw incomparable("{} is marked incomplete: {}", command.out, join(gaps, "; "));
  return Exit::ok;
}

}  // namespace assay
