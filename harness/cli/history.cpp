#include "harness/cli/commands.hpp"
#include "harness/export/history_json.hpp"
#include "harness/report/report_reader.hpp"
#include "harness/support/output_file.hpp"
#include "harness/support/text.hpp"
#include "harness/terminal/print.hpp"

namespace assay {
namespace {

void print_history(const History& history) {
  for (const std::string& line : history.timeline.wrong_now) print_line(painted(printable(line), Paint::red));
  for (const Finding& finding : history.findings) {
    const Series& series = history.series_of(finding);
    const bool is_worse = finding.ratio() > 1;
    const Paint paint = finding.change.stands ? Paint::red : is_worse ? Paint::yellow : Paint::green;
    print_line(fmt::format("{}  {}", painted(fmt::format("{:<13}", history.direction_of(finding)), paint),
                           printable(series.id + ", on " + series.device)));
    print_note(history.text_of(finding) + (is_worse && !finding.change.stands ? "; it no longer stands" : ""));
  }
  print_line(history.tally());
}

}  // namespace

Exit execute(const HistoryCommand& command) {
  const std::vector<std::string> files = report_files(command.reports);
  std::vector<Snapshot> snapshots(files.size());
  for_each_report(files, Samples::skip, [&](std::size_t i, const Report& report) { snapshots[i] = Snapshot(report); });
  const History history = history_of(timeline_of(std::move(snapshots), command.since), command.threshold);
  for (const std::string& notice : history.timeline.notices) print_error(notice);
  if (history.timeline.series.empty() && history.timeline.wrong_now.empty())
    throw incomparable("the reports hold no time and no error to follow");
  command.json ? write_standard_output(json_text(history_json(history), 2) + "\n") : print_history(history);
  return history.exit();
}

}  // namespace assay
