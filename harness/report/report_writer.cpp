#include "harness/report/report_writer.hpp"

#include <algorithm>
#include <utility>

#include "harness/report/codec.hpp"
#include "harness/report/relocation.hpp"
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

std::string taken_config_text(Report& report) {
  std::optional<StoredConfig> config = std::exchange(report.config, std::nullopt);
  return config ? "\"config\": " + config_text(std::move(*config)) + ",\n" : "";
}

/// Those between "complete" and "config".
std::string members_text(const Report& head) {
  Json members = to_json(head);
  for (const char* key : {"version", "complete", "cases"}) members.erase(key);
  std::string text;
  for (const auto& [key, value] : members.items())
    text += fmt::format("{}: {},\n", json_text(key), json_text(value, key == "environment" ? 2 : -1));
  return text;
}

std::string case_text(CaseRecord record) {
  record.hide_outer_folders();
  return json_text(to_json(record));
}

/// `line` gives the text of each case, or nothing to leave it out.
void write_lines(const Report& head, bool complete, std::string_view config, std::size_t case_count,
                 const std::function<std::string_view(std::size_t)>& line) {
  stream_atomically(head.file, [&](const TakePiece& take) {
    take(fmt::format("{{\n\"version\": {},\n\"complete\": {},\n", report_version, complete));
    take(members_text(head));
    take(config);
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
    : head_(std::move(head)),
      is_stream_(is_stream(head_.file)),
      config_(taken_config_text(head_)),
      cases_(case_count),
      finished_(case_count) {}

std::string ReportWriter::key_of(const std::shared_ptr<const LoadedCode>& code) {
  const auto [entry, is_new] = code_keys_.try_emplace(code);
  if (!is_new) return entry->second;
  LoadedCode published = *code;
  relocate_files(published, "/", head_.file.parent_path());
  entry->second = hash_text(stream_key(0, json_text(to_json(published))));
  head_.code[entry->second] = std::move(published);
  return entry->second;
}

void ReportWriter::add_case(std::size_t position, CaseRecord record, bool finished) {
  cases_.resize(std::max(cases_.size(), position + 1));
  finished_.resize(cases_.size());
  finished_[position] = finished;
  record.code = record.loaded ? key_of(record.loaded) : "";
  cases_[position] = case_text(std::move(record));
  cases_[position].shrink_to_fit();
  unsaved_ = true;
}

void ReportWriter::drop_case(std::size_t position) {
  cases_.at(position).clear();
  finished_[position] = true;
  unsaved_ = true;
}

void ReportWriter::save() {
  if (!unsaved_ || head_.file.empty()) return;
  const WallClock clock;
  const bool complete = head_.complete && std::count(finished_.begin(), finished_.end(), false) == 0;
  write_lines(head_, complete, config_, cases_.size(),
              [this](std::size_t position) -> std::string_view { return cases_[position]; });
  unsaved_ = false;
  earlier_save_seconds_ = std::exchange(last_save_seconds_, clock.seconds());
  since_save_ = {};
}

void ReportWriter::finish() {
  if (!head_.complete) head().ended = true;
  save();
}

void ReportWriter::save_if_due() {
  constexpr double rest_per_save = 20;
  const double rest_seconds = rest_per_save * std::min(last_save_seconds_, earlier_save_seconds_);
  if (!is_stream_ && since_save_.seconds() >= rest_seconds) save();
}

void write_report(Report report) {
  if (report.file.empty()) return;
  std::vector<CaseRecord> cases = std::exchange(report.cases, {});
  const std::string config = taken_config_text(report);
  std::string line;
  write_lines(report, report.complete, config, cases.size(),
              [&](std::size_t position) -> std::string_view { return line = case_text(std::move(cases[position])); });
}

}  // namespace assay
