// The page is a fixed program and the reports' data. Only that program's text nodes ever show a user's words.

#include "harness/export/exports.hpp"
#include "harness/export/page.hpp"
#include "harness/report/entry.hpp"

namespace assay {
namespace {

/// Enough to draw a distribution, however many samples there were.
std::vector<double> quantiles(std::vector<double> samples) {
  constexpr std::size_t most = 41;
  std::ranges::sort(samples);
  if (samples.size() <= most) return samples;
  std::vector<double> kept(most);
  for (std::size_t i = 0; i < most; ++i) kept[i] = samples[i * (samples.size() - 1) / (most - 1)];
  return kept;
}

Json case_json(const Results& report, const CaseResult& result) {
  Json json{{"id", result.id},           {"name", result.name},     {"op", result.op},
            {"dtype", result.dtype},     {"params", result.params}, {"pass", result.pass},
            {"variant", result.variant}, {"status", result.status}, {"reason", result.reason}};
  if (result.failed()) json["replay"] = replay_command(label_of(report), result.id);
  if (const auto share = result.share_of_bound()) json["bound"] = std::min(*share, 1e9);
  if (const auto& timing = result.timing) {
    json.update({{"mode", timing->mode},
                 {"ns", timing->median_ns},
                 {"noise", timing->noise},
                 {"bytes", timing->bytes},
                 {"operations", timing->operations},
                 {"samples", quantiles(timing->samples_ns)}});
    if (timing->share_of_ceiling) json["ceiling"] = *timing->share_of_ceiling;
  }
  return json;
}

Json comparison_json(const Comparison& comparison) {
  Json json{{"tally", comparison.tally()}, {"notes", comparison.notes}, {"cases", Json::array()}};
  for (const CaseComparison& pair : comparison.cases) {
    Json& row = json["cases"].emplace_back(Json{
        {"id", pair.id()}, {"verdict", name_of(pair.verdict)}, {"gravity", pair.verdict}, {"detail", pair.detail}});
    if (pair.ratio) row["ratio"] = {pair.ratio->low, pair.ratio->value, pair.ratio->high};
  }
  return json;
}

}  // namespace

std::string as_html(const Reports& reports, const CompareOptions& options) {
  Json data = Json::array();
  for (const Results& report : reports) {
    Json json{{"label", label_of(report)},   {"device", report.device},     {"tally", report.tally()},
              {"ceilings", report.ceilings}, {"versions", report.versions}, {"warnings", Json::array()},
              {"cases", Json::array()}};
    if (!report.complete) json["warnings"].push_back("The report is incomplete.");
    if (!report.ran_on_gpu()) json["warnings"].push_back(no_gpu_notice);
    for (const CaseResult& result : report.cases) json["cases"].push_back(case_json(report, result));
    if (const auto comparison = against_first(reports, data.size(), options))
      json["comparison"] = comparison_json(*comparison);
    data.push_back(std::move(json));
  }
  std::string embedded;
  for (const char c : json_text(data))
    embedded += c == '<' ? "\\u003c" : std::string(1, c);  // It can't end its element
  return fmt::format(fmt::runtime(page::index_html), fmt::arg("style", page::style_css), fmt::arg("data", embedded),
                     fmt::arg("script", std::string(page::elements_js) + page::charts_js + page::sections_js));
}

}  // namespace assay
