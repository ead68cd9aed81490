#include "harness/report/report_reader.hpp"

#include <unordered_set>

#include "harness/report/report_writer.hpp"

namespace assay {
namespace {

/// Reads each of `keys` that is there, so that one of the wrong kind is refused.
template <class Read>
void require_kind(const Node& node, std::initializer_list<const char*> keys, Read read) {
  for (const char* key : keys) {
    if (const auto value = node.find(key)) std::ignore = read(*value);
  }
}

const auto as_text = [](const Node& node) { return node.text(); };
const auto as_number = [](const Node& node) { return node.real(); };
const auto as_flag = [](const Node& node) { return node.flag(); };

void validate_timing(const Node& timing) {
  std::ignore = timing.at("mode").choice("mode", {"cold", "hot", "graph"});
  std::ignore = timing.at("median_ns").real(0);
  const Node medians = timing.at("process_medians_ns");
  if (medians.elements().empty()) throw medians.complaint("the list is empty");
  for (const Node& median : medians.elements()) std::ignore = median.real(0);
  require_kind(timing, {"noise", "share_of_ceiling", "bytes", "operations"}, as_number);
  require_kind(timing, {"held", "above_peak"}, as_flag);
  if (const auto reasons = timing.find("throttled_by")) std::ranges::for_each(reasons->elements(), as_text);
}

void validate_case(const Node& entry) {
  for (const char* key : {"id", "op", "dtype", "variant", "pass", "device"}) as_text(entry.at(key));
  std::ignore = entry.at("status").choice("status", {"pass", "fail", "error", "timeout", "skipped"});
  require_kind(entry, {"name", "reason", "blame"}, as_text);
  for (const Node& check : entry.at("checks").elements()) {
    as_text(check.at("name"));
    std::ignore = check.at("status").choice("status", {"pass", "warn", "fail"});
    require_kind(check, {"detail"}, as_text);
  }
  if (const auto hashes = entry.find("hashes")) std::ranges::for_each(hashes->members(), as_text);
  if (const auto coverage = entry.find("coverage")) {
    for (const char* key : {"rows", "rows_checked"}) std::ignore = coverage->at(key).integer(0);
  }
  if (const auto timing = entry.find("timing")) validate_timing(*timing);
  if (const auto profile = entry.find("profile")) {
    as_text(profile->at("file"));
    for (const Node& kernel : profile->find("kernels") ? profile->at("kernels").elements() : std::vector<Node>()) {
      for (const Node& field : kernel.members()) field.key() == "name" ? void(as_text(field)) : void(as_number(field));
    }
  }
}

void validate_environment(const Node& environment) {
  as_text(environment.at("device").at("name"));
  require_kind(environment.at("device"), {"kind"}, as_text);
  require_kind(environment.at("device"), {"peak_gb_s"}, as_number);
  require_kind(environment.at("ceilings"), {"copy_gb_s", "f32_gop_s", "binary_gop_s"}, as_number);
  if (const auto timer = environment.find("timer")) as_number(timer->at("empty_launch_ns"));
}

}  // namespace

Report::Report(const std::string& name, std::string_view bytes) : document_(name, bytes) {
  const Node top = root();
  if (!top.json().contains("version") || !top.json().contains("cases")) throw top.complaint("not an Assay report");
  if (top.at("version").integer(1) > report_version) {
    throw top.at("version").complaint(
        fmt::format("this Assay reads reports up to version {}; use a newer one", report_version));
  }
  as_flag(top.at("complete"));
  validate_environment(top.at("environment"));
  cases_ = top.at("cases").elements();
  std::unordered_set<std::string> ids;
  for (const Node& entry : cases_) {
    validate_case(entry);
    if (!ids.insert(entry.at("id").text()).second) throw entry.complaint("an earlier case has the same id");
  }
  if (const auto config = top.find("config")) experiments_ = config->at("experiments").elements();
}

const Node& Report::experiment_of(const Node& entry) const {
  if (experiments_.empty()) throw root().complaint("the report embeds no config");
  return experiments_[entry.at("experiment").integer(0, std::ssize(experiments_) - 1)];
}

std::optional<std::string> changed_tensor(const Json& entry, const std::map<std::string, std::string>& hashes) {
  const Json recorded = entry.value("hashes", Json::object());
  for (const auto& [name, hash] : hashes) {
    if (recorded.value(name, hash) != hash) return name;
  }
  return std::nullopt;
}

}  // namespace assay
