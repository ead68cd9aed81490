#include "harness/terminal/table.hpp"

#include <cmath>

#include "harness/support/text.hpp"
#include "harness/terminal/print.hpp"

namespace assay {
namespace {

constexpr std::string_view row_format = "  {:<24} {} {:<7} {:>10} {:>9} {:>6} {:>7} {:>7} {:>7}";

std::string share_text(std::optional<double> share) { return share ? percent_text(*share) : ""; }

Paint paint_for(const CaseRecord& record) {
  if (record.skipped() || record.status == CaseStatus::cant_judge) return Paint::yellow;
  return record.passed() ? Paint::green : Paint::red;
}

void print_check_notes(const CaseRecord& record) {
  for (const CheckResult& check : record.checks) {
    if (check.near_ties > 0 && check.name == "tolerance")
      print_note(fmt::format("{} elements differ at near-ties", check.near_ties));
    if (check.status == CheckResult::Status::pass || (!check.failed() && record.reason.ends_with(check.detail)))
      continue;
    print_note(fmt::format("{}{}: {}", check.failed() ? "" : "warning: ", check.name, check.detail));
  }
  if (record.status != CaseStatus::fail && !record.reason.empty()) print_note(record.reason);
  if (const auto& coverage = record.coverage; coverage && coverage->rows_checked != coverage->rows)
    print_note(fmt::format("values checked in {} of {} rows", coverage->rows_checked, coverage->rows));
  if (!record.shrunk_config.empty()) print_note("a small case that fails too: " + record.shrunk_config.text);
}

void print_timing_notes(const TimingRecord& timing) {
  if (timing.above_peak)
    print_note("warning: faster than the memory's peak rate; the op declares too many bytes, or skips work");
  if (const auto stalls = timing.stall_warning()) print_note("warning: " + *stalls);
  if (!timing.held) print_note("warning: the stream couldn't be held, so the time includes launch latency");
  if (timing.throttled_by && !timing.throttled_by->empty())
    print_note("warning: the GPU was throttled by " + join(*timing.throttled_by));
}

void print_profile_notes(const Profile& profile) {
  for (const KernelCounters& kernel : profile.kernels.value_or(std::vector<KernelCounters>())) {
    print_note(fmt::format("{}: DRAM {:.0f}%, SM {:.0f}%, occupancy {:.0f}%, {:.0f} registers  {:.60}",
                           duration_text(kernel.duration_ns.value_or(NAN)), kernel.dram_percent.value_or(NAN),
                           kernel.sm_percent.value_or(NAN), kernel.occupancy_percent.value_or(NAN),
                           kernel.registers.value_or(NAN), kernel.name));
  }
  print_note("the native report is " + profile.file);
}

}  // namespace

void Table::begin(const Environment& environment, const std::string& no_gpu, const Path& report) {
  report_ = report;
  if (!no_gpu.empty()) print_error(fmt::format("no usable GPU ({}), so only the cpu variants run", no_gpu));
  std::string title = environment.device.name;
  if (environment.timer) {
    title += fmt::format(": copies at {:.0f} GB/s, empty launch {}", environment.ceilings.copy_gb_s.value_or(0),
                         duration_text(environment.timer->empty_launch_ns));
  }
  print_line(printable(title) + "\n");
  print_line(
      fmt::format(row_format, "", "verdict", "compute", "bound used", "time", "noise", "GB/s", "TFLOP/s", "ceiling"));
}

void Table::heading(const std::string& text) { print_line(painted(printable(text), Paint::bold)); }

void Table::row(const CaseRecord& record, Mode mode) {
  tally_.add(record);
  exit_ = graver(exit_, record.exit());
  gpu_ran_ = gpu_ran_ || record.ran_on_gpu();

  const TimingRecord* timing = record.any_timing();
  const std::string label =
      fmt::format("{:<7} {} {}", record.pass, record.variant, mode == Mode::cold ? "" : name_of(mode));
  print_line(fmt::format(
      row_format, printable(label), painted(fmt::format("{:<7}", record.status_text()), paint_for(record)),
      record.arithmetic_text(), share_text(record.share_of_bound()), timing ? duration_text(timing->median_ns) : "",
      timing ? percent_text(timing->noise) : "", timing ? timing->gb_s_text() : "",
      timing ? timing->tflop_s_text() : "", timing ? share_text(timing->share_of_ceiling) : ""));
  print_check_notes(record);
  if (record.failed() && !report_.empty()) print_note(replay_command(report_, record.id));
  if (record.failed_timing) print_note("the time is that of a variant that failed, and nothing gates or ranks it");
  if (timing) print_timing_notes(*timing);
  if (record.profile) print_profile_notes(*record.profile);
}

Exit Table::end() const {
  const bool nothing_ran = tally_.passed + tally_.failed == 0;
  const bool all_skipped = nothing_ran && tally_.skipped > 0;
  print_line("");
  if (all_skipped) {
    print_line("Every case was skipped, so nothing was checked.");
  } else if (nothing_ran) {
    print_line("There are more shards than experiments, so this one is empty.");
  } else if (!gpu_ran_) {
    print_line(no_gpu_notice);
  }
  print_line(tally_.text() + (report_.empty() ? "" : "; the report is in " + printable(report_.string())));
  return all_skipped ? Exit::machine : exit_;
}

}  // namespace assay
