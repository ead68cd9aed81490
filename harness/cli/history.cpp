#include "harness/cli/commands.hpp"
#include "harness/export/history_json.hpp"
#include "harness/report/report_reader.hpp"
#include "harness/support/output_file.hpp"
#include "harness/support/text.hpp"
#include "harness/terminal/print.hpp"

namespace assay {
namespace {

void print_history(const History& history) {
  for (const Trouble& trouble : history.timeline.troubles)
    print_line(painted(printable(trouble.text), trouble.exit == Exit::wrong ? Paint::red : Paint::yellow));
  for (const Finding& finding : history.findings) {
    const Series& series = history.series_of(finding);
    const bool is_worse = finding.ratio() > 1;
    const Paint paint = finding.change.stands ? Paint::red : is_worse ? Paint::yellow : Paint::green;
    print_line(fmt::format("{}  {}", painted(fmt::format("{:<13}", history.direction_of(finding)), paint),
                           printable(series.id + ", on " + series.device)));
    print_note(history.text_of(finding) + (is_worse && !finding.change.stands ? "; it no longer stands" : ""));
  }
  for (const std::string& line : history.undecided) print_line(painted(printable(line), Paint::yellow));
  print_line(history.tally());
  require_lines_written();
}

}  // namespace

Exit execute(const HistoryCommand& command) {
  const History history =
      history_of(timeline_of(snapshots_of(report_files(command.reports)), command.since), command.threshold);
  for (const std::string& notice : history.timeline.notices) print_error(notice);
  if (history.timeline.series.empty() && history.timeline.troubles.empty())
    throw incomparable("the reports hold no time and no error to follow");
  command.json ? write_standard_output(json_text(history_json(history), 2) + "\n") : print_history(history);
  return history.exit();
}

}  // namespace assay
