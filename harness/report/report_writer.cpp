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

/// `line` gives the text of each case, or nothing to leave it out.
void write_lines(const Path& path, bool complete, std::string_view members, std::size_t case_count,
                 const std::function<std::string_view(std::size_t)>& line) {
  stream_atomically(path, [&](const TakePiece& take) {
    take(fmt::format("{{\n\"version\": {},\n\"complete\": {},\n", report_version, complete));
    take(members);
    take("\"cases\": [");
    std::string_view separator = "\n";
    for (std::size_t position = 0; position < case_count; ++position) {
      const std::string_view text = line(position);
      if (text.empty()) continue;
      take(std::exchange(separator, ",\n"));
      take(text);
    }
    take("\n]\n}\n");
  });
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
  write_lines(path_, complete, members_, cases_.size(),
              [this](std::size_t position) -> std::string_view { return cases_[position]; });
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
  const std::vector<CaseRecord> cases = std::exchange(report.cases, {});
  const Path path = report.file;
  const bool complete = report.complete;
  if (path.empty()) return;
  std::string line;
  write_lines(path, complete, members_text(std::move(report)), cases.size(),
              [&](std::size_t position) -> std::string_view { return line = json_text(to_json(cases[position])); });
}

}  // namespace assay
