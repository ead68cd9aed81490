#include "harness/export/headline.hpp"

#include <algorithm>

#include "harness/support/text.hpp"

namespace assay {
namespace {

constexpr std::size_t max_causes = 5;

void add_cause(Headline& headline, const std::string& cause) {
  if (headline.causes.size() < max_causes) headline.causes.push_back(cause);
}

}  // namespace

void Headline::add(const Headline& other) {
  const bool is_graver = graver(exit, other.exit) != exit;
  causes.insert(is_graver ? causes.begin() : causes.end(), other.causes.begin(), other.causes.end());
  causes.resize(std::min(causes.size(), max_causes));
  tallies.insert(tallies.end(), other.tallies.begin(), other.tallies.end());
  exit = graver(exit, other.exit);
}

const char* Headline::tone() const {
  if (exit == Exit::ok) return "good";
  return exit == Exit::noisy || exit == Exit::machine ? "unsure" : "bad";
}

std::string Headline::title() const {
  static const std::map<Exit, const char*> words{
      {Exit::ok, "Passed"},
      {Exit::wrong, "Failed, with a wrong result"},
      {Exit::bad_input, "Failed, with bad input"},
      {Exit::machine, "Not judged"},
      {Exit::regression, "Failed, with a regression"},
      {Exit::noisy, "Too noisy to tell"},
      {Exit::incomparable, "Failed, since something is missing or can't be compared"}};
  return tallies.size() == 1 ? fmt::format("{}. {}", words.at(exit), tallies.front()) : words.at(exit);
}

Headline headline_of(const Report& report) {
  Headline headline{.tallies = {report.tally().text()}};
  for (const CaseRecord& record : report.cases) {
    headline.exit = graver(headline.exit, record.exit());
    if (record.failed()) add_cause(headline, fmt::format("{}: {}", record.id, last_line(record.reason)));
  }
  if (headline.exit == Exit::ok && report.tally().passed == 0) headline.add({Exit::machine, {}, {"No case ran."}});
  for (const std::string& line : report.omissions()) headline.add({Exit::machine, {}, {line}});
  if (!report.complete) headline.add({Exit::incomparable, {}, {"The report is incomplete."}});
  return headline;
}

Headline headline_of(const Comparison& comparison) {
  Headline headline{.exit = comparison.exit, .tallies = {comparison.tally()}};
  std::vector<CaseComparison> cases;
  std::ranges::copy_if(comparison.cases, std::back_inserter(cases),
                       [](const auto& each) { return each.exit() != Exit::ok; });
  std::ranges::stable_sort(cases, {}, &CaseComparison::verdict);
  for (const CaseComparison& pair : cases) {
    const std::string times = pair.ratio ? fmt::format(", {} against {}, a ratio of {}", time_or_status(pair.candidate),
                                                       time_or_status(pair.baseline), pair.ratio_text())
                                         : "";
    add_cause(headline, fmt::format("{}: {}{}{}{}", pair.id(), name_of(pair.verdict), times,
                                    pair.detail.empty() ? "" : "; ", last_line(pair.detail)));
  }
  if (cases.empty() && comparison.exit != Exit::ok) add_cause(headline, join(comparison.notes, " "));
  return headline;
}

Headline headline_of(const History& history) {
  Headline headline{.exit = history.exit(), .tallies = {history.tally()}};
  for (const Trouble& trouble : history.timeline.troubles) add_cause(headline, trouble.text);
  for (const Finding& finding : history.findings) {
    if (finding.change.stands) add_cause(headline, history.series_of(finding).id + ": " + history.text_of(finding));
  }
  for (const std::string& line : history.undecided) add_cause(headline, line);
  return headline;
}

}  // namespace assay
