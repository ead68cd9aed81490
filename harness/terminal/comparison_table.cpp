#include "harness/terminal/comparison_table.hpp"

#include <algorithm>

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

std::vector<std::string> comparison_lines(const Comparison& comparison, bool across, const Path& replayed_from) {
  constexpr std::string_view columns = "{}  {}  {}  {:<22}  {}";
  std::vector<std::string> lines{fmt::format(columns, "verdict      ", across ? " baseline ceiling" : " baseline",
                                             across ? "candidate ceiling" : "candidate", "ratio of times", "case")};
  for (const CaseComparison& pair : comparison.cases) {
    if (!pair.is_listed()) continue;
    const std::string verdict = fmt::format("{:<13}", name_of(pair.verdict));
    lines.push_back(fmt::format(columns, painted(verdict, paint_of(pair)), side_text(pair.baseline, across),
                                side_text(pair.candidate, across), pair.ratio_text(), printable(pair.id())));
    std::ranges::transform(pair.notes(), std::back_inserter(lines), as_note);
    if (pair.verdict == Verdict::wrong && !replayed_from.empty())
      lines.push_back(as_note(replay_command(replayed_from, pair.id())));
  }
  lines.emplace_back();
  std::ranges::transform(comparison.notes, std::back_inserter(lines), printable);
  lines.push_back(comparison.tally());
  return lines;
}

Exit print_comparison(const Report& baseline, const Report& candidate, const CompareOptions& options) {
  const Comparison comparison = compare(baseline, candidate, options);
  print_line(printable(fmt::format("baseline   {}, on {}", baseline.file.string(), baseline.environment.device.name)));
  print_line(
      printable(fmt::format("candidate  {}, on {}\n", candidate.file.string(), candidate.environment.device.name)));
  std::ranges::for_each(comparison_lines(comparison, options.across_devices, candidate.file), print_line);
  return comparison.exit;
}

}  // namespace assay
