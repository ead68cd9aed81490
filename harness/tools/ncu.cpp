#include "harness/tools/ncu.hpp"

#include <algorithm>
#include <charconv>
#include <sstream>

#include "harness/report/stalls.hpp"
#include "harness/support/child_process.hpp"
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

/// Metrics of one name are added up. ncu passes over those that a GPU lacks.
const std::map<std::string, std::string>& further_counters() {
  static const auto names = [] {
    std::map<std::string, std::string> all{
        {"dram__bytes.sum", "dram_bytes"},
        {"lts__t_bytes.sum", "l2_bytes"},
        {"lts__t_sector_hit_rate.pct", "l2_hit_percent"},
        {"l1tex__t_sector_hit_rate.pct", "l1_hit_percent"},
        {"l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum", "bank_conflicts"},
        {"smsp__inst_executed.sum", "instructions"},
        {"smsp__thread_inst_executed_per_inst_executed.ratio", "threads_per_instruction"},
        {"smsp__issue_active.avg.pct_of_peak_sustained_elapsed", "issue_percent"},
        {"smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.pct", "load_use_percent"},
        {"smsp__sass_average_data_bytes_per_sector_mem_global_op_st.pct", "store_use_percent"},
        {"l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum", "load_sectors"},
        {"l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum", "store_sectors"},
        {"l1tex__t_sectors_pipe_lsu_mem_global_op_red.sum", "atomic_sectors"},
        {"l1tex__t_sectors_pipe_lsu_mem_global_op_atom.sum", "atomic_sectors"},
        {"l1tex__t_sectors_pipe_lsu_mem_local_op_ld.sum", "local_sectors"},
        {"sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed", "tensor_percent"},
        {"sm__inst_executed_pipe_fp64.avg.pct_of_peak_sustained_elapsed", "f64_percent"},
        {"sm__cycles_elapsed.sum", "cycles"},
        {"sm__maximum_warps_per_active_cycle_pct", "max_occupancy_percent"},
        {"launch__grid_size", "blocks"},
        {"launch__block_size", "threads"},
        {"device__attribute_multiprocessor_count", "multiprocessors"}};
    for (const Stall& stall : stalls) {
      all[fmt::format("smsp__average_warps_issue_stalled_{}_per_issue_active.ratio", stall.reason)] =
          fmt::format("stall_{}", stall.reason);
    }
    return all;
  }();
  return names;
}

std::string metric_list() {
  std::vector<std::string> metrics;
  metrics.reserve(counters_by_metric.size() + further_counters().size());
  for (const auto& entry : further_counters()) metrics.push_back(entry.first);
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

void take_field(const std::string& title, std::string text, KernelCounters& kernel) {
  if (title == "Kernel Name") kernel.name = kernel_name(text);
  std::erase(text, ',');
  double value = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc() || !std::isfinite(value)) return;
  if (counters_by_metric.contains(title)) kernel.*counters_by_metric.at(title) = value;
  if (further_counters().contains(title)) kernel.counters[further_counters().at(title)] += value;
}

/// Each launch takes ncu about a fifth of a second.
std::vector<std::string> affordable_among(const std::vector<CaseRecord>& records) {
  double launches_left = 128;
  std::vector<std::string> ids;
  for (const CaseRecord& record : records) {
    double launches = 0;
    for (const KernelTime& kernel : record.timing ? record.timing->kernels : std::vector<KernelTime>())
      launches += kernel.launches;
    if (launches == 0 || launches > launches_left) continue;
    launches_left -= launches;
    ids.push_back(record.id);
  }
  return ids;
}

}  // namespace

std::string without_macros(const Path& path) {
  std::string text;
  for (const char c : std::filesystem::absolute(path).string()) text.append(c == '%' ? 2 : 1, c);
  return text;
}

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

std::vector<KernelCounters> kernel_counters(std::string_view csv, std::string_view range) {
  std::vector<KernelCounters> kernels;
  std::vector<std::string> header;
  std::istringstream lines{std::string(csv)};
  for (std::string line; std::getline(lines, line);) {
    const std::vector<std::string> fields = quoted_fields(line);
    if (!fields.empty() && fields[0] == "ID") header = fields;
    if (fields.empty() || fields.size() != header.size() || fields[0].empty() || fields == header) continue;
    if (line.find(range) == std::string::npos) continue;
    KernelCounters& kernel = kernels.emplace_back();
    for (std::size_t column = 0; column < fields.size(); ++column) take_field(header[column], fields[column], kernel);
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

std::vector<std::string> ncu_wrapper(const std::string& ranges, const Path& native, const Path& log,
                                     const std::vector<std::string>& given) {
  std::vector<std::string> command{
      require_tool("ncu"), "--nvtx",   "--nvtx-include",      fmt::format("assay@{}/", ranges), "--log-file",
      without_macros(log), "--export", without_macros(native)};
  std::ranges::copy(ncu_options(given), std::back_inserter(command));
  return command;
}

std::string ncu_table(const Path& native) {
  // ncu writes numbers as the locale does, and 22,19 would read as 2219.
  return run_program({"/usr/bin/env", "LC_ALL=C", require_tool("ncu"), "--import", native, "--csv", "--page", "raw",
                      "--print-units", "base", "--print-kernel-base", "mangled"})
      .output;
}

std::optional<std::string> add_counters(std::vector<CaseRecord>& records, const Path& report, const ProfileCases& run) {
  const std::vector<std::string> ids = affordable_among(records);
  if (ids.empty() || is_stream(report)) return std::nullopt;
  const TemporaryFolder scratch;
  const Path log = scratch.path() / "log";
  const Path native = scratch.path() / "cases.ncu-rep";
  write_atomically(log, {});
  try {
    run(ncu_wrapper(Phase::measure, native, log, {"--cache-control=all", "--section=LaunchStats"}), ids);
  } catch (const Failure& failure) {
    return ncu_obstacle(read_file(log)).value_or(failure.what());
  }
  if (!std::filesystem::exists(native)) return ncu_obstacle(read_file(log)).value_or("ncu wrote no report");
  const Path kept = Path(report).replace_extension(".ncu-rep");
  write_atomically(kept, {MappedFile(native).bytes()});
  const std::string table = ncu_table(native);
  for (CaseRecord& record : records) {
    if (auto kernels = kernel_counters(table, profiled_range(record.id)); !kernels.empty())
      record.profile = {"ncu", published_path(report.parent_path(), kept), std::move(kernels)};
  }
  return std::nullopt;
}

}  // namespace assay
