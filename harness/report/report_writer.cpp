#include "harness/report/report_writer.hpp"

#include <algorithm>
#include <utility>

#include "harness/report/codec.hpp"
#include "harness/support/output_file.hpp"

namespace assay {
namespace {

// Experiments and cases go one to a line, which keeps a large report compact and its differences readable.

std::string config_text(StoredConfig config) {
  const std::vector<StoredExperiment> experiments = std::exchange(config.experiments, {});
  Json others = to_json(config);
  others.erase("experiments");
  std::string text = json_text(others);
  text.pop_back();
  text += others.empty() ? "\"experiments\": [" : ", \"experiments\": [";
  for (const char* separator = "\n"; const StoredExperiment& experiment : experiments)
    text += std::exchange(separator, ",\n") + json_text(to_json(experiment));
  return text + "\n]}";
}

std::string members_text(Report head) {
  std::optional<StoredConfig> config = std::exchange(head.config, std::nullopt);
  Json members = to_json(head);
  for (const char* key : {"version", "complete", "cases"}) members.erase(key);
  std::string text;
  for (const auto& [key, value] : members.items())
    text += fmt::format("{}: {},\n", json_text(key), json_text(value, key == "environment" ? 2 : -1));
  if (config) text.append("\"config\": ").append(config_text(std::move(*config))).append(",\n");
  return text;
}

}  // namespace

ReportWriter::ReportWriter(Report head, std::size_t case_count)
    : path_(head.file),
      is_stream_(is_stream(path_)),
      may_be_complete_(head.complete),
      members_(members_text(std::move(head))),
      cases_(case_count),
      finished_(case_count) {}

void ReportWriter::add_case(std::size_t position, const CaseRecord& record, bool finished) {
  finished_.at(position) = finished;
  cases_[position] = json_text(to_json(record));
  cases_[position].shrink_to_fit();
  unsaved_ = true;
}

void ReportWriter::save() {
  if (!unsaved_ || path_.empty()) return;
  const WallClock clock;
  const bool complete = may_be_complete_ && std::count(finished_.begin(), finished_.end(), false) == 0;
  const std::string opening = fmt::format("{{\n\"version\": {},\n\"complete\": {},\n", report_version, complete);
  std::vector<std::string_view> pieces{opening, members_, "\"cases\": ["};
  for (std::string_view separator = "\n"; const std::string& line : cases_) {
    if (!line.empty()) pieces.insert(pieces.end(), {std::exchange(separator, ",\n"), line});
  }
  pieces.emplace_back("\n]\n}\n");
  write_atomically(path_, pieces);
  unsaved_ = false;
  earlier_save_seconds_ = std::exchange(last_save_seconds_, clock.seconds());
  since_save_ = {};
}

void ReportWriter::save_if_due() {
  constexpr double rest_per_save = 20;
  const double rest_seconds = rest_per_save * std::min(last_save_seconds_, earlier_save_seconds_);
  if (!is_stream_ && since_save_.seconds() >= rest_seconds) save();
}

void write_report(Report report) {
  std::vector<CaseRecord> cases = std::exchange(report.cases, {});
  ReportWriter writer(std::move(report), cases.size());
  // Each record is freed as its text is made, so that the two are never both held whole.
  for (std::size_t position = 0; CaseRecord & record : cases) writer.add_case(position++, std::exchange(record, {}));
  writer.save();
}

}  // namespace assay
