#include "harness/run/profiler.hpp"

#include <charconv>
#include <sstream>

#include "harness/config/settings.hpp"
#include "harness/run/tools.hpp"
#include "harness/support/failure.hpp"
#include "harness/support/phase.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

const std::map<std::string, std::string> keys_by_metric{
    {"gpu__time_duration.sum", "duration_ns"},
    {"gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed", "dram_percent"},
    {"sm__throughput.avg.pct_of_peak_sustained_elapsed", "sm_percent"},
    {"sm__warps_active.avg.pct_of_peak_sustained_active", "occupancy_percent"},
    {"launch__registers_per_thread", "registers"}};

std::string metric_list() {
  std::vector<std::string> metrics;
  metrics.reserve(keys_by_metric.size());
  for (const auto& entry : keys_by_metric) metrics.push_back(entry.first);
  return join(metrics, ",");
}

/// ncu quotes every field, and doubles a quote within one.
std::vector<std::string> quoted_fields(const std::string& line) {
  std::vector<std::string> fields;
  std::istringstream stream(line);
  for (std::string field; std::getline(stream, field, '"') && std::getline(stream, field, '"');) {
    for (std::string more; stream.peek() == '"' && stream.ignore() && std::getline(stream, more, '"');)
      field += '"' + more;
    fields.push_back(field);
  }
  return fields;
}

/// Both tools expand % in an output's name.
std::string without_macros(const Path& path) {
  std::string text;
  for (const char c : std::filesystem::absolute(path).string()) text.append(c == '%' ? 2 : 1, c);
  return text;
}

}  // namespace

Json kernel_counters(std::string_view csv) {
  Json kernels = Json::array();
  std::vector<std::string> header;
  std::istringstream lines{std::string(csv)};
  for (std::string line; std::getline(lines, line);) {
    std::vector<std::string> fields = quoted_fields(line);
    if (!fields.empty() && fields[0] == "ID") header = fields;
    if (fields.empty() || fields.size() != header.size() || fields[0].empty() || fields == header) continue;
    Json& kernel = kernels.emplace_back();
    for (std::size_t column = 0; column < fields.size(); ++column) {
      std::string& text = fields[column];
      if (header[column] == "Kernel Name") kernel["name"] = text;
      const auto key = keys_by_metric.find(header[column]);
      std::erase(text, ',');
      double value = 0;
      const bool is_number = std::from_chars(text.data(), text.data() + text.size(), value).ec == std::errc();
      if (key != keys_by_metric.end() && is_number && std::isfinite(value)) kernel[key->second] = value;
    }
  }
  return kernels;
}

std::optional<std::string> ncu_obstacle(std::string_view log) {
  if (log.find("ERR_NVGPUCTRPERM") != std::string_view::npos) {
    return "ncu may not read this GPU's counters. Run as root (in a container, with --cap-add=SYS_ADMIN), or put "
           "`options nvidia NVreg_RestrictProfilingToAdminUsers=0` in a file in /etc/modprobe.d and reboot";
  }
  const std::size_t error = log.find("==ERROR==");
  return error == std::string_view::npos ? std::nullopt : std::optional("ncu: " + std::string(log.substr(error, 600)));
}

Profiler::Profiler(ProfilerOptions options, std::string device)
    : options_(std::move(options)), device_(std::move(device)), program_(require_tool(options_.tool)) {}

std::vector<std::string> Profiler::launcher(const Case& planned, const Path& native, const Path& log) const {
  std::vector<std::string> command{program_};
  if (options_.tool == "ncu") {
    command.insert(command.end(), {"--nvtx", "--nvtx-include", fmt::format("assay@{}/{}/", planned.id, Phase::measure),
                                   "--cache-control", "none", "--clock-control", "none", "--metrics", metric_list(),
                                   "--log-file", without_macros(log), "--export", without_macros(native)});
    const auto chooses_sections = [](const std::string& word) {
      return word.starts_with("--set") || word.starts_with("--section");
    };
    if (std::ranges::none_of(options_.arguments, chooses_sections)) command.insert(command.end(), {"--set", "full"});
  } else {
    // The process runs this case alone, so its whole timeline is the case's range.
    command.insert(command.end(), {"profile", "--trace=cuda,nvtx", "--output", without_macros(native)});
  }
  command.insert(command.end(), options_.arguments.begin(), options_.arguments.end());
  return command;
}

void Profiler::profile(Experiment experiment, const Case& planned, Json& outcome) const {
  constexpr double slowdown = 30;  // ncu replays each kernel dozens of times
  const TemporaryFolder scratch;
  const Path log = scratch.path() / "log";
  const Path native = scratch.path() / ("case." + options_.tool + "-rep");
  write_atomically(log, {});
  stretch_timeout(experiment.settings, slowdown);
  const Json run = at_place("under " + options_.tool, [&] {
    return Supervisor({device_, launcher(planned, native, log)}).run(experiment, planned, Task::profile);
  });
  if (const auto obstacle = ncu_obstacle(read_file(log))) throw machine_limit("{}", *obstacle);
  if (run.at("status") != "pass") {
    if (outcome.at("status") == "pass") outcome.update({{"status", run.at("status")}, {"reason", run.at("reason")}});
    return;
  }
  if (!std::filesystem::exists(native) && options_.tool == "ncu") return;  // An empty case launches no kernel
  if (!std::filesystem::exists(native)) {
    throw machine_limit("nsys wrote no report. Its importer needs libdw and libelf: apt-get install libdw1 libelf1");
  }

  const Path kept = options_.folder / (file_name_for(planned.id) + native.extension().string());
  write_atomically(kept, {MappedFile(native).bytes()});
  outcome["profile"] = {{"tool", options_.tool}, {"file", path_from(options_.report.parent_path(), kept).string()}};
  if (options_.tool != "ncu") return;
  outcome["profile"]["kernels"] = kernel_counters(
      run_program({program_, "--import", native, "--csv", "--page", "raw", "--print-units", "base"}).output);
}

void Profiler::run(const Plan& plan, const RecordOutcome& record) const {
  for (std::size_t position = 0; position < plan.cases.size(); ++position) {
    const Case& planned = plan.cases[position];
    const Experiment& experiment = plan.experiments[planned.experiment];
    Json outcome = Supervisor({device_}).run(experiment, planned);
    const bool returned = outcome.at("status") == "pass" || outcome.at("status") == "fail";
    if (returned && outcome.at("device") != "cpu") profile(experiment, planned, outcome);
    record(position, std::move(outcome));
  }
}

}  // namespace assay
