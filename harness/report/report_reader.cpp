#include "harness/report/report_reader.hpp"

#include <unordered_set>

#include "harness/report/codec.hpp"
#include "harness/support/fields.hpp"
#include "harness/support/json_text.hpp"

namespace assay {
namespace {

using fields::Mismatch;
using Event = Json::parse_event_t;

/// Decodes each case and experiment as soon as it is parsed, since their JSON takes ten times the memory of the text.
class StreamingDecoder {
 public:
  /// Throws at any fault, without saying where it is.
  Report decode(std::string_view text) {
    const auto listener = [this](int depth, Event event, Json& value) { return keeps(depth, event, value); };
    Report report = from_json<Report>(Json::parse(text, listener, true, true));
    if (!report.cases.empty() || (report.config && !report.config->experiments.empty())) throw Mismatch{};
    report.cases = std::move(cases_);
    if (report.config) report.config->experiments = std::move(experiments_);
    return report;
  }

 private:
  bool keeps(int depth, Event event, const Json& value) {
    if (depth >= static_cast<int>(max_nesting) && (event == Event::object_start || event == Event::array_start))
      throw Mismatch{};
    if (event == Event::object_start) key_counts_.push_back(0);
    if (event == Event::key) {
      ++key_counts_.back();
      if (depth == 1) section_ = value.get<std::string>();
      if (depth == 2 && section_ == "config") config_key_ = value.get<std::string>();
    }
    if (event != Event::object_end) return true;
    if (key_counts_.back() != value.size()) throw Mismatch{};  // A key is repeated
    key_counts_.pop_back();
    const bool is_case = depth == 2 && section_ == "cases";
    const bool is_experiment = depth == 3 && section_ == "config" && config_key_ == "experiments";
    if (is_case) cases_.push_back(from_json<CaseRecord>(value));
    if (is_experiment) experiments_.push_back(from_json<StoredExperiment>(value));
    return !is_case && !is_experiment;
  }

  std::string section_, config_key_;
  std::vector<std::size_t> key_counts_;  ///< Of each object that is open
  std::vector<CaseRecord> cases_;
  std::vector<StoredExperiment> experiments_;
};

void require_consistent(const Report& report) {
  constexpr std::size_t max_shards = 100'000;
  if (report.version < 1 || report.version > report_version) throw Mismatch{};
  const std::optional<ShardInfo>& shard = report.shard;
  if (shard && (shard->index < 1 || shard->index > shard->count || shard->count > max_shards))
    throw Mismatch{fmt::format("the index must be from 1 to the count, which is at most {}", max_shards), {"shard"}};
  std::unordered_set<std::string_view> ids;
  for (std::size_t index = 0; index < report.cases.size(); ++index) {
    const CaseRecord& record = report.cases[index];
    if (!ids.insert(record.id).second) throw Mismatch{"an earlier case has the same id", {index, "cases"}};
    if (record.timing && record.timing->process_medians_ns.empty())
      throw Mismatch{"the list is empty", {"process_medians_ns", "timing", index, "cases"}};
    if (record.experiment && report.config && report.experiment_of(record) == nullptr)
      throw Mismatch{"the config has no such experiment", {"experiment", index, "cases"}};
  }
}

/// Slow, since it notes where every key is.
Report decode_naming_faults(const Path& file, std::string_view text) {
  const Document document(file.string(), text);
  const Node top = document.root();
  if (!top.json().contains("version") || !top.json().contains("cases")) throw top.complaint("not an Assay report");
  if (top.at("version").integer(1) > report_version) {
    throw top.at("version").complaint(
        fmt::format("this Assay reads reports up to version {}; use a newer one", report_version));
  }
  try {
    auto report = from_json<Report>(top.json());
    require_consistent(report);
    return report;
  } catch (const Mismatch& mismatch) {
    throw mismatch.complaint(top);
  }
}

Report decode_report(const Path& file, std::string_view text) {
  try {
    Report report = StreamingDecoder().decode(text);
    require_consistent(report);
    return report;
  } catch (const Mismatch&) {
  } catch (const Json::exception&) {
  }
  return decode_naming_faults(file, text);
}

}  // namespace

Report parse_report(const Path& file, std::string bytes) {
  Report report = decode_report(file, parsable_text(file.string(), std::move(bytes)));
  report.file = file;
  for (CaseRecord& record : report.cases) {
    if (!record.passed()) record.timing.reset();
  }
  return report;
}

Report read_report(const Path& file) { return parse_report(file, read_file(file)); }

std::vector<Report> read_reports(const std::vector<std::string>& files) {
  std::vector<Report> reports(files.size());
  std::vector<std::exception_ptr> errors(files.size());
#pragma omp parallel for schedule(dynamic) if (files.size() > 1)
  for (std::size_t index = 0; index < files.size(); ++index) {
    try {
      reports[index] = read_report(files[index]);
    } catch (...) {
      errors[index] = std::current_exception();
    }
  }
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
  return reports;
}

bool looks_like_report(std::string bytes) {
  if (bytes.starts_with(fmt::format("{{\n\"version\": {},\n\"complete\": ", report_version))) return true;
  try {
    const auto top_level = [](int depth, Event /*event*/, Json& /*value*/) { return depth <= 1; };
    const Json top = Json::parse(parsable_text("", std::move(bytes)), top_level, false, true);
    return top.contains("version") && top.contains("environment") && top.contains("cases");
  } catch (const Failure&) {
    return false;
  }
}

}  // namespace assay
