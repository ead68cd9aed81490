#include "harness/export/history_json.hpp"

#include <cmath>

namespace assay {

Json history_json(const History& history) {
  Json changes = Json::array();
  for (const Finding& finding : history.findings) {
    const Series& series = history.series_of(finding);
    const Change& change = finding.change;
    changes.push_back({{"id", series.id},
                       {"device", series.device},
                       {"measure", name_of(series.measure)},
                       {"kind", change.kind == Change::Kind::step ? "step" : "drift"},
                       {"direction", history.direction_of(finding)},
                       {"previous_commit", history.commit_at(finding, change.first - 1).label},
                       {"first_commit", history.commit_at(finding, change.first).label},
                       {"last_commit", history.commit_at(finding, change.last).label},
                       {"before", std::exp(change.before)},
                       {"after", std::exp(change.after)},
                       {"ratio", finding.ratio()},
                       {"stands", change.stands},
                       {"text", history.text_of(finding)}});
  }
  std::vector<std::string> failing;
  std::vector<std::string> unjudged = history.undecided;
  for (const Trouble& trouble : history.timeline.troubles)
    (trouble.exit == Exit::wrong ? failing : unjudged).push_back(trouble.text);
  return {{"changes", std::move(changes)},
          {"failing", failing},
          {"unjudged", unjudged},
          {"notices", history.timeline.notices},
          {"tally", history.tally()}};
}

Json history_with_points(const History& history) {
  const auto brief = [](double logarithm) { return std::round(logarithm * 1e4) / 1e4; };
  Json json = history_json(history);
  std::vector<bool> has_change(history.timeline.series.size());
  for (std::size_t i = 0; const Finding& finding : history.findings) {
    json["changes"][i++].update({{"series", finding.series}, {"point", finding.change.first}});
    has_change[finding.series] = true;
  }
  json["commits"] = json["series"] = Json::array();
  for (const Commit& commit : history.timeline.commits) json["commits"].push_back({commit.label, commit.time});
  for (std::size_t i = 0; i < has_change.size(); ++i) {
    const Series& series = history.timeline.series[i];
    Json& shown = json["series"].emplace_back();
    if (series.measure != Quantity::time && !has_change[i]) continue;
    shown = {{"id", series.id}, {"device", series.device}, {"measure", name_of(series.measure)}};
    for (std::size_t point = 0; const Series::Point& each : series.points)
      shown["points"].push_back({each.commit, brief(each.logarithm), brief(history.levels[i][point++])});
  }
  return json;
}

}  // namespace assay
