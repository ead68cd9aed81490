// What `assay tune` found, for a config's `tuning` or for a kernel's own dispatch.

#include "harness/compare/single_best.hpp"
#include "harness/export/exports.hpp"
#include "harness/report/codec.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

constexpr std::string_view winners_opening = "{\n\"version\": 1,\n\"winners\": [";

Json entry_json(const std::string& card, const CaseRecord& record, const Params& configuration) {
  return {{"card", card},
          {"op", record.op},
          {"dtype", record.dtype},
          {"pass", record.pass},
          {"variant", record.variant},
          {"mode", name_of(record.timing.value().mode)},
          {"configuration", to_json(configuration)}};
}

Json winner_json(const std::string& card, const CaseRecord& record) {
  const Attempt& winner = *record.tuning->winner();
  Json json = entry_json(card, record, winner.configuration);
  json.update({{"params", to_json(record.params)}, {"median_ns", winner.median_ns.value()}, {"ties", Json::array()}});
  for (const Attempt& attempt : record.tuning->attempts) {
    if (attempt.outcome == Attempt::Outcome::tie) json["ties"].push_back(to_json(attempt.configuration));
  }
  return json;
}

std::string as_winners(const Reports& reports, const CompareOptions& /*options*/) {
  std::map<std::string, std::vector<const CaseRecord*>> by_card;
  for (const Report& report : reports) {
    for (const CaseRecord& record : report.cases) by_card[report.environment.device.name].push_back(&record);
  }
  std::vector<std::string> winners;
  std::vector<std::string> singles;
  for (const auto& [card, cases] : by_card) {
    for (const TunedShapes& shapes : tuned_shapes(cases)) {
      for (const CaseRecord* record : shapes) winners.push_back(json_text(winner_json(card, *record)));
      const std::optional<SingleConfiguration> single = best_single(shapes);
      if (!single) continue;
      Json json = entry_json(card, *shapes.front(), single->configuration);
      json.update({{"shapes", shapes.size()},
                   {"worst_loss", single->worst_loss},
                   {"worst_params", to_json(single->worst_case->params)}});
      singles.push_back(json_text(json));
    }
  }
  if (winners.empty()) throw bad_input("no case has a winner; the reports of `assay tune` hold those");
  return fmt::format("{}\n{}\n],\n\"single\": [\n{}\n]\n}}\n", winners_opening, join(winners, ",\n"),
                     join(singles, ",\n"));
}

/// A checkout may have given it other line ends, or a formatter other spaces.
bool is_winners(std::string_view file) {
  const auto without_spaces = [](std::string text) {
    std::erase_if(text, [](unsigned char c) { return std::isspace(c) != 0; });
    return text;
  };
  return without_spaces(std::string(file.substr(0, 256))).starts_with(without_spaces(std::string(winners_opening)));
}

}  // namespace

ExportFormat winners_format() { return {"winners", as_winners, is_winners}; }

}  // namespace assay
