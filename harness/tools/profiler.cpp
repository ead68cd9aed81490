#include "harness/tools/profiler.hpp"

#include <charconv>
#include <sstream>

#include "harness/config/settings.hpp"
#include "harness/support/failure.hpp"
#include "harness/support/output_file.hpp"
#include "harness/support/phase.hpp"
#include "harness/support/project.hpp"
#include "harness/support/text.hpp"
#include "harness/tools/locate.hpp"

namespace assay {
namespace {

const std::map<std::string, std::optional<double> KernelCounters::*> counters_by_metric{
    {"gpu__time_duration.sum", &KernelCounters::duration_ns},
    {"gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed", &KernelCounters::dram_percent},
    {"sm__throughput.avg.pct_of_peak_sustained_elapsed", &KernelCounters::sm_percent},
    {"sm__warps_active.avg.pct_of_peak_sustained_active", &KernelCounters::occupancy_percent},
    {"launch__registers_per_thread", &KernelCounters::registers}};

std::string metric_list() {
  std::vector<std::string> metrics;
  metrics.reserve(counters_by_metric.size());
  for (const auto& entry : counters_by_metric) metrics.push_back(entry.first);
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

std::vector<std::string> ncu_options(const std::vector<std::string>& given) {
  std::string metrics = metric_list();
  std::vector<std::string> options;
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (given[i].starts_with("--metrics=")) {
      metrics += "," + given[i].substr(given[i].find('=') + 1);
    } else if (given[i] == "--metrics" && i + 1 < given.size()) {
      metrics += "," + given[++i];
    } else {
      options.push_back(given[i]);
    }
  }
  const auto sets = [&](std::string_view option) {
    return std::ranges::any_of(given, [&](const std::string& word) { return word.starts_with(option); });
  };
  // ncu refuses an option that comes twice.
  for (const char* control : {"--cache-control", "--clock-control"}) {
    if (!sets(control)) options.insert(options.begin(), {control, "none"});
  }
  if (!sets("--set") && !sets("--section") && !sets("--metrics")) options.insert(options.begin(), {"--set", "full"});
  options.insert(options.begin(), {"--metrics", metrics});
  return options;
}

std::vector<KernelCounters> kernel_counters(std::string_view csv) {
  std::vector<KernelCounters> kernels;
  std::vector<std::string> header;
  std::istringstream lines{std::string(csv)};
  for (std::string line; std::getline(lines, line);) {
    std::vector<std::string> fields = quoted_fields(line);
    if (!fields.empty() && fields[0] == "ID") header = fields;
    if (fields.empty() || fields.size() != header.size() || fields[0].empty() || fields == header) continue;
    KernelCounters& kernel = kernels.emplace_back();
    for (std::size_t column = 0; column < fields.size(); ++column) {
      std::string& text = fields[column];
      if (header[column] == "Kernel Name") kernel.name = text;
      const auto key = counters_by_metric.find(header[column]);
      std::erase(text, ',');
      double value = 0;
      const bool is_number = std::from_chars(text.data(), text.data() + text.size(), value).ec == std::errc();
      if (key != counters_by_metric.end() && is_number && std::isfinite(value)) kernel.*key->second = value;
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

std::vector<std::string> Profiler::wrapper(const Case& planned, const Path& native, const Path& log) const {
  std::vector<std::string> command{program_};
  if (options_.tool == "ncu") {
    command.insert(command.end(), {"--nvtx", "--nvtx-include", fmt::format("assay@{}/{}/", planned.id, Phase::measure),
                                   "--log-file", without_macros(log), "--export", without_macros(native)});
  } else {
    // The process runs this case alone, so its whole timeline is the case's range.
    command.insert(command.end(), {"profile", "--output", without_macros(native)});
    const auto is_trace = [](const std::string& word) {
      return word == "-t" || word.substr(0, word.find('=')) == "--trace";
    };
    if (std::ranges::none_of(options_.arguments, is_trace)) command.emplace_back("--trace=cuda,nvtx");
  }
  std::ranges::copy(options_.tool == "ncu" ? ncu_options(options_.arguments) : options_.arguments,
                    std::back_inserter(command));
  return command;
}

void Profiler::profile(Experiment experiment, const Case& planned, CaseRecord& record) const {
  constexpr double slowdown = 30;  // ncu replays each kernel dozens of times
  const TemporaryFolder scratch;
  const Path log = scratch.path() / "log";
  const Path native = scratch.path() / ("case." + options_.tool + "-rep");
  write_atomically(log, {});
  stretch_timeout(experiment.settings, slowdown);
  const CaseRecord run = at_place("under " + options_.tool, [&] {
    return Supervisor(device_, wrapper(planned, native, log)).run(request_for(experiment, planned, Task::profile));
  });
  if (const auto obstacle = ncu_obstacle(read_file(log))) throw machine_limit("{}", *obstacle);
  if (!run.passed()) {
    if (record.passed()) record.end_like(run);
    return;
  }
  if (!std::filesystem::exists(native) && options_.tool == "ncu") return;  // An empty case launches no kernel
  if (!std::filesystem::exists(native)) {
    throw machine_limit("nsys wrote no report. Its importer needs libdw and libelf: apt-get install libdw1 libelf1");
  }

  const Path kept = options_.folder / (file_name_for(planned.id) + native.extension().string());
  write_atomically(kept, {MappedFile(native).bytes()});
  record.profile = {.tool = options_.tool, .file = published_path(options_.report.parent_path(), kept)};
  if (options_.tool != "ncu") return;
  // ncu writes numbers as the locale does, and 22,19 would read as 2219.
  record.profile->kernels = kernel_counters(run_program({"/usr/bin/env", "LC_ALL=C", program_, "--import", native,
                                                         "--csv", "--page", "raw", "--print-units", "base"})
                                                .output);
}

void Profiler::run(const Plan& plan, const TakeRecord& take) const {
  for (std::size_t position = 0; position < plan.cases.size(); ++position) {
    const Case& planned = plan.cases[position];
    const Experiment& experiment = plan.experiments[planned.experiment];
    CaseRecord record = Supervisor(device_).run(request_for(experiment, planned));
    if (record.ran_on_gpu() && !record.crashed()) profile(experiment, planned, record);
    take(position, std::move(record));
  }
}

}  // namespace assay
