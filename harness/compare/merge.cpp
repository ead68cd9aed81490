#include "harness/compare/merge.hpp"

#include "harness/data/tensor_source.hpp"
#include "harness/report/entry.hpp"
#include "harness/report/report_writer.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

const Json& environment_of(const ReportPart& part) { return part.report->root().json().at("environment"); }

/// Plugins are built on each machine, so their hashes may differ though their source doesn't.
void require_one_setting(const ReportPart& first, const ReportPart& other) {
  for (const char* field : {"/device/name", "/software/assay", "/software/revision"}) {
    const Json::json_pointer pointer(field);
    const auto value = [&](const ReportPart& part) {
      return environment_of(part).contains(pointer) ? environment_of(part).at(pointer) : Json();
    };
    if (value(first) == value(other)) continue;
    throw incomparable("can't merge {} with {}: {} is {} in one and {} in the other", first.file.string(),
                       other.file.string(), field + 1, json_text(value(first)), json_text(value(other)));
  }
}

/// Refuses shards that overlap or come from different suites, and names those that are absent.
std::vector<std::string> absent_shards(const std::vector<ReportPart>& parts) {
  constexpr std::int64_t most_shards = 100'000;
  const auto first = parts[0].report->root().find("shard");
  std::map<std::int64_t, const ReportPart*> by_index;
  for (const ReportPart& part : parts) {
    const auto shard = part.report->root().find("shard");
    const auto alike = [&](const char* key) { return shard->at(key).json() == first->at(key).json(); };
    if (shard.has_value() != first.has_value() || (shard && !(alike("suite") && alike("count")))) {
      throw bad_input("{} and {} are not shards of one suite, split one way", parts[0].file.string(),
                      part.file.string());
    }
    if (!shard) continue;
    const auto [earlier, added] =
        by_index.emplace(shard->at("index").integer(1, shard->at("count").integer(1, most_shards)), &part);
    if (!added)
      throw bad_input("{} and {} overlap: both are shard {}", earlier->second->file.string(), part.file.string(),
                      earlier->first);
  }
  std::vector<std::string> gaps;
  for (std::int64_t index = 1, count = first ? first->at("count").integer() : 0; index <= count; ++index) {
    if (!by_index.contains(index)) gaps.push_back(fmt::format("shard {}/{} is missing", index, count));
  }
  return gaps;
}

class Merger {
 public:
  explicit Merger(Path out) : out_(std::move(out)) {}

  void add(const ReportPart& part) {
    const std::vector<Node>& cases = part.report->cases();
    const auto is_known = [this](const Node& entry) { return places_.contains(entry.at("id").text()); };
    const auto known = std::ranges::find_if(cases, is_known);
    if (known != cases.end()) require_repeat(part, *known, std::ranges::all_of(cases, is_known));
    added_.push_back(&part);
    if (const auto config = part.report->root().find("config");
        config && config->find("plugins") && !config_.contains("plugins")) {
      for (const Node& plugin : config->at("plugins").elements())
        config_["plugins"].push_back(moved(part, plugin.text()));
    }
    for (const Node& entry : cases) known != cases.end() ? add_again(entry) : add_new(part, entry);
  }

  void write(const Json& environment, bool complete) {
    std::ranges::stable_sort(entries_, {}, [](const Json& entry) { return entry.value("position", std::int64_t{0}); });
    ReportWriter writer(out_, environment, config_, entries_.size() + (complete ? 0 : 1));
    for (const Json& experiment : experiments_) writer.add_experiment(experiment);
    for (std::size_t position = 0; Json & entry : entries_) {
      entry.erase("position");
      if (entry.contains("timing") && entry["timing"].contains("bytes")) add_rates(entry, environment);
      writer.add_case(position++, entry);
    }
    writer.save();
  }

 private:
  void require_repeat(const ReportPart& part, const Node& shared, bool all_known) const {
    const std::size_t place = places_.at(shared.at("id").text());
    const ReportPart& owner = *owners_[place];
    if (!all_known || part.report->cases().size() != owner.report->cases().size()) {
      throw bad_input("{} and {} overlap: both hold {}, yet they aren't repeats of the same cases", owner.file.string(),
                      part.file.string(), shared.at("id").text());
    }
    for (const ReportPart* earlier : added_) {
      if (earlier->report->root().json().at("cases") != part.report->root().json().at("cases")) continue;
      throw bad_input("{} and {} overlap: they are one run, and would count twice", earlier->file.string(),
                      part.file.string());
    }
  }

  /// A path in a part, as the merged report must spell it.
  [[nodiscard]] std::string moved(const ReportPart& part, const std::string& path) const {
    return path_from(out_.parent_path(), part.file.parent_path() / path).string();
  }

  [[nodiscard]] Json moved_experiment(const ReportPart& part, const Node& experiment) const {
    Json json = experiment.json();
    for (const char* key : {"inputs", "expect"}) {
      for (const Node& tensor : experiment.find(key) ? experiment.at(key).members() : std::vector<Node>()) {
        if (!tensor.json().is_string() || tensor.text().find('.') == std::string::npos) continue;
        const std::string text = tensor.text();
        const std::size_t end = file_name_length(text);
        json[key][tensor.key()] = moved(part, text.substr(0, end)) + text.substr(end);
      }
    }
    return json;
  }

  void add_new(const ReportPart& part, const Node& entry) {
    places_[entry.at("id").text()] = entries_.size();
    owners_.push_back(&part);
    Json& json = entries_.emplace_back(entry.json());
    if (const auto position = entry.find("position")) json["position"] = position->integer(0);
    if (const auto profile = entry.find("profile")) json["profile"]["file"] = moved(part, profile->at("file").text());
    if (!entry.find("experiment")) return;
    const Node& experiment = part.report->experiment_of(entry);
    const auto [index, added] = experiment_indices_.try_emplace(&experiment, experiments_.size());
    if (added) experiments_.push_back(moved_experiment(part, experiment));
    json["experiment"] = index->second;
  }

  void add_again(const Node& entry) {
    Json& merged = entries_[places_.at(entry.at("id").text())];
    const auto changed = changed_tensor(entry.json(), merged.value("hashes", std::map<std::string, std::string>()));
    if (changed)
      throw entry.complaint(fmt::format("not a repeat: the tensor {} differs from the first report's", *changed));
    add_repeat(merged, entry.json());
  }

  Path out_;
  Json config_{{"version", 1}};
  std::vector<const ReportPart*> added_;
  std::vector<Json> entries_;
  std::vector<const ReportPart*> owners_;
  std::unordered_map<std::string, std::size_t> places_;
  std::vector<Json> experiments_;
  std::map<const Node*, std::size_t> experiment_indices_;
};

}  // namespace

std::vector<std::string> merge_reports(const std::vector<ReportPart>& parts, const Path& out) {
  for (const ReportPart& part : parts) require_one_setting(parts[0], part);
  std::vector<std::string> gaps = absent_shards(parts);
  Merger merger(out);
  for (const ReportPart& part : parts) {
    merger.add(part);
    if (!part.report->root().at("complete").flag()) gaps.push_back(part.file.string() + " is incomplete");
  }
  // A part that timed nothing has measured no ceilings.
  const auto timed =
      std::ranges::find_if(parts, [](const ReportPart& part) { return environment_of(part).contains("timer"); });
  merger.write(environment_of(timed != parts.end() ? *timed : parts[0]), gaps.empty());
  return gaps;
}

}  // namespace assay
