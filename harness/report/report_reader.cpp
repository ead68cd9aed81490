#include "harness/report/report_reader.hpp"

#include <cstring>
#include <unordered_set>

#include "harness/report/codec.hpp"
#include "harness/report/streaming_decoder.hpp"
#include "harness/support/fields.hpp"
#include "harness/support/json_text.hpp"

namespace assay {
namespace {

using fields::Mismatch;
using Event = Json::parse_event_t;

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

/// Parsing the samples' numbers would take as long as everything else. Spaces keep every line and column in place.
void blank_samples(std::string& text) {
  constexpr std::string_view opening = R"("samples_ns":[)";
  char* const end = text.data() + text.size();
  for (char* next = text.data(); void* found = memmem(next, end - next, opening.data(), opening.size());) {
    char* const first = static_cast<char*>(found) + opening.size();
    next = std::find_if(first, end, [](char letter) { return letter < ',' || letter > '9'; });
    if (next != end && *next == ']') std::fill(first, next, ' ');
  }
}

std::optional<Report> decode_quickly(std::string_view text) {
  std::optional<Report> report = decode_streaming(text);
  try {
    if (report) require_consistent(*report);
  } catch (const Mismatch&) {
    report.reset();
  }
  return report;
}

}  // namespace

Report parse_report(const Path& file, std::string bytes, Samples samples) {
  if (samples == Samples::skip) blank_samples(bytes);
  // Assay's own files need none of the allowances that typed ones get.
  std::optional<Report> quick = bytes.find('\0') == std::string::npos ? decode_quickly(bytes) : std::nullopt;
  if (!quick) {
    bytes = parsable_text(file.string(), std::move(bytes));
    quick = decode_quickly(bytes);
  }
  Report report = quick ? std::move(*quick) : decode_naming_faults(file, bytes);
  report.file = file;
  for (CaseRecord& record : report.cases) {
    if (!record.passed()) record.timing.reset();
  }
  return report;
}

Report read_report(const Path& file) { return parse_report(file, read_file(file)); }

void for_each_report(const std::vector<std::string>& files, Samples samples,
                     const std::function<void(std::size_t, Report)>& take) {
  std::vector<std::exception_ptr> errors(files.size());
#pragma omp parallel for schedule(dynamic) if (files.size() > 1)
  for (std::size_t index = 0; index < files.size(); ++index) {
    try {
      take(index, parse_report(files[index], read_file(files[index]), samples));
    } catch (...) {
      errors[index] = std::current_exception();
    }
  }
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

std::vector<Report> read_reports(const std::vector<std::string>& files, Samples samples) {
  std::vector<Report> reports(files.size());
  for_each_report(files, samples, [&](std::size_t index, Report report) { reports[index] = std::move(report); });
  return reports;
}

std::vector<std::string> report_files(const std::vector<std::string>& files_or_folders) {
  namespace fs = std::filesystem;
  std::vector<std::string> files;
  for (const std::string& given : files_or_folders) {
    if (!fs::is_directory(given)) {
      files.push_back(given);
      continue;
    }
    const auto first = std::ssize(files);
    for (fs::recursive_directory_iterator entry(given), end; entry != end; ++entry) {
      if (entry->path().filename().string().starts_with('.')) {
        entry.disable_recursion_pending();
      } else if (strcasecmp(entry->path().extension().c_str(), ".json") == 0) {
        files.push_back(entry->path());
      }
    }
    if (std::ssize(files) == first) throw bad_input("the folder {} holds no report", given);
    // So that 9.json comes before 10.json.
    std::sort(files.begin() + first, files.end(),
              [](const std::string& a, const std::string& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  }
  return files;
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
