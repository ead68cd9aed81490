#include "harness/report/report_writer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace assay {
namespace {

/// One entry to a line, which keeps a large report compact and its differences readable.
void add_lines(std::vector<std::string_view>& pieces, const std::vector<std::string>& entries) {
  std::string_view separator = "\n";
  for (const std::string& entry : entries) {
    if (entry.empty()) continue;
    pieces.insert(pieces.end(), {separator, entry});
    separator = ",\n";
  }
}

}  // namespace

ReportWriter::ReportWriter(Path path, const Json& environment, Json config, std::size_t case_count, const Json& shard)
    : path_(std::move(path)), cases_(case_count), finished_(case_count) {
  config.erase("experiments");
  std::string config_members = json_text(config);
  config_members.pop_back();
  opening_ = fmt::format("\"environment\": {},\n\"config\": {}, \"experiments\": [", json_text(environment, 2),
                         config_members);
  if (!shard.is_null()) opening_.insert(0, fmt::format("\"shard\": {},\n", json_text(shard)));
}

void ReportWriter::add_experiment(const Json& experiment) { experiments_.push_back(json_text(experiment)); }

void ReportWriter::add_case(std::size_t position, const Json& entry, bool finished) {
  finished_.at(position) = finished;
  cases_[position] = json_text(entry);
  cases_[position].shrink_to_fit();
  unsaved_ = true;
}

void ReportWriter::save() {
  if (!unsaved_ || path_.empty()) return;
  const WallClock clock;
  const std::string head = fmt::format("{{\n\"version\": {},\n\"complete\": {},\n", report_version,
                                       std::count(finished_.begin(), finished_.end(), false) == 0);
  std::vector<std::string_view> pieces{head, opening_};
  add_lines(pieces, experiments_);
  pieces.emplace_back("\n]},\n\"cases\": [");
  add_lines(pieces, cases_);
  pieces.emplace_back("\n]\n}\n");
  write_atomically(path_, pieces);
  unsaved_ = false;
  earlier_save_seconds_ = std::exchange(last_save_seconds_, clock.seconds());
  since_save_ = {};
}

void ReportWriter::save_if_due() {
  constexpr double rest_per_save = 20;
  if (since_save_.seconds() >= rest_per_save * std::min(last_save_seconds_, earlier_save_seconds_)) save();
}

}  // namespace assay
