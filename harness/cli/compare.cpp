#include "harness/cli/commands.hpp"
#include "harness/report/report_reader.hpp"
#include "harness/terminal/comparison_table.hpp"
#include "harness/terminal/print.hpp"

namespace assay {

Exit execute(const CompareCommand& command) {
  const CompareOptions options{command.threshold, command.across_devices};
  const std::vector<Report> reports = read_reports(command.reports, Samples::skip);
  Exit exit = Exit::ok;
  for (std::size_t later = 1; later < reports.size(); ++later) {
    if (later > 1) print_line("");
    try {
      exit = graver(exit, print_comparison(reports[0], reports[later], options));
    } catch (const Failure& refusal) {
      print_error(refusal.what());  // The other reports may still hold a graver verdict
      exit = graver(exit, refusal.exit());
    }
  }
  require_lines_written();
  return exit;
}

}  // namespace assay
