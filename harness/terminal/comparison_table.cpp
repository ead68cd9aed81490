#include "harness/terminal/comparison_table.hpp"

#include "harness/support/text.hpp"
#include "harness/terminal/print.hpp"

namespace assay {
namespace {

Paint paint_of(const CaseComparison& pair) {
  if (pair.exit() == Exit::noisy) return Paint::yellow;
  return pair.exit() == Exit::ok ? Paint::green : Paint::red;
}

/// Across devices, with the share of that device's own ceiling.
std::string side_text(const CaseRecord* record, bool with_share) {
  const bool has_share = with_share && record && record->timing && record->timing->share_of_ceiling;
  return fmt::format("{:>9}{:>{}}", time_or_status(record),
                     has_share ? percent_text(*record->timing->share_of_ceiling) : "", with_share ? 8 : 0);
}

}  // namespace

Exit print_comparison(const Report& baseline, const Report& candidate, const CompareOptions& options) {
  constexpr std::string_view columns = "{}  {}  {}  {:<22}  {}";
  const Comparison comparison = compare(baseline, candidate, options);
  const bool across = options.across_devices;
  print_line(printable(fmt::format("baseline   {}, on {}", baseline.file.string(), baseline.environment.device.name)));
  print_line(
      printable(fmt::format("candidate  {}, on {}\n", candidate.file.string(), candidate.environment.device.name)));
  print_line(fmt::format(columns, "verdict      ", across ? " baseline ceiling" : " baseline",
                         across ? "candidate ceiling" : "candidate", "ratio of times", "case"));
  for (const CaseComparison& pair : comparison.cases) {
    if (!pair.is_listed()) continue;
    print_line(fmt::format(columns, painted(fmt::format("{:<13}", name_of(pair.verdict)), paint_of(pair)),
                           side_text(pair.baseline, across), side_text(pair.candidate, across), pair.ratio_text(),
                           printable(pair.id())));
    if (!pair.detail.empty()) print_note(pair.detail);
    if (pair.verdict == Verdict::wrong) print_note(replay_command(candidate.file, pair.id()));
  }
  print_line("");
  for (const std::string& note : comparison.notes) print_line(printable(note));
  print_line(comparison.tally());
  return comparison.exit;
}

}  // namespace assay
