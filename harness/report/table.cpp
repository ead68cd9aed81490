#include "harness/report/table.hpp"

#include "harness/report/entry.hpp"
#include "harness/report/terminal.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

constexpr std::string_view row_format = "  {:<26} {} {:>10} {:>10} {:>7} {:>8}";

std::string bound_used(const Json& entry) {
  std::optional<double> most;
  for (const Json& check : entry.at("checks")) {
    const auto share = check.find("share_of_bound");
    if (share != check.end()) most = std::max(most.value_or(0), share->is_number() ? share->get<double>() : INFINITY);
  }
  return most ? percent_text(*most) : "";
}

std::string share_in(const Json& timing, const char* key) {
  return timing.contains(key) ? percent_text(timing.at(key)) : "";
}

void profile_notes(const Json& profile) {
  for (const Json& kernel : profile.value("kernels", Json::array())) {
    const auto figure = [&](const char* key) { return kernel.value(key, NAN); };
    print_note(fmt::format("{}: DRAM {:.0f}%, SM {:.0f}%, occupancy {:.0f}%, {:.0f} registers  {:.60}",
                           duration_text(figure("duration_ns")), figure("dram_percent"), figure("sm_percent"),
                           figure("occupancy_percent"), figure("registers"), kernel.value("name", "")));
  }
  print_note("the native report is " + profile.value("file", ""));
}

Paint paint_for(const std::string& status) {
  if (status == "skipped") return Paint::yellow;
  return status == "pass" ? Paint::green : Paint::red;
}

void timing_notes(const Json& timing) {
  if (timing.value("above_peak", false))
    print_note("warning: faster than the memory's peak rate; the op declares too many bytes, or skips work");
  if (!timing.value("held", true))
    print_note("warning: the stream couldn't be held, so the time includes launch latency");
  const auto reasons = timing.value("throttled_by", std::vector<std::string>());
  if (!reasons.empty()) print_note("warning: the GPU was throttled by " + join(reasons));
}

}  // namespace

void Table::begin(const Json& environment, const std::string& no_gpu, const Path& report) {
  report_ = report;
  if (!no_gpu.empty()) fmt::print(stderr, "assay: no usable GPU ({}), so only the cpu variants run\n", no_gpu);
  std::string title = environment.at("device").at("name");
  if (environment.contains("timer")) {
    title += fmt::format(": copies at {:.0f} GB/s, empty launch {}", environment.at("ceilings").value("copy_gb_s", 0.0),
                         duration_text(environment.at("timer").at("empty_launch_ns")));
  }
  print_line(printable(title) + "\n");
  print_line(fmt::format(row_format, "", "verdict", "bound used", "time", "noise", "ceiling"));
}

void Table::heading(const std::string& text) { print_line(painted(printable(text), Paint::bold)); }

void Table::row(const Json& entry, std::string_view mode) {
  const std::string status = entry.at("status");
  ++statuses_[status];
  exit_ = graver(exit_, exit_for(entry));
  gpu_ran_ = gpu_ran_ || (entry.at("device") != "cpu" && status != "skipped");

  const Json timing = entry.value("timing", Json::object());
  const std::string label =
      fmt::format("{:<7} {} {}", entry.at("pass").get<std::string>(), entry.at("variant").get<std::string>(), mode);
  print_line(fmt::format(row_format, printable(label), painted(fmt::format("{:<7}", status), paint_for(status)),
                         bound_used(entry), timing.empty() ? "" : duration_text(timing.at("median_ns")),
                         share_in(timing, "noise"), share_in(timing, "share_of_ceiling")));
  notes(entry);
  timing_notes(timing);
  if (entry.contains("profile")) profile_notes(entry.at("profile"));
}

void Table::notes(const Json& entry) const {
  for (const Json& check : entry.at("checks")) {
    if (check.contains("near_ties") && check.at("name") == "tolerance") {
      print_note(json_text(check.at("near_ties")) + " elements differ at proven near-ties");
    }
    if (check.at("status") == "pass") continue;
    print_note(fmt::format("{}{}: {}", check.at("status") == "warn" ? "warning: " : "",
                           check.at("name").get<std::string>(), check.value("detail", "")));
  }
  if (entry.at("status") != "fail" && entry.contains("reason")) print_note(entry.at("reason"));
  const auto coverage = entry.find("coverage");
  if (coverage != entry.end() && coverage->at("rows_checked") != coverage->at("rows")) {
    print_note(fmt::format("values checked in {} of {} rows", json_text(coverage->at("rows_checked")),
                           json_text(coverage->at("rows"))));
  }
  if (exit_for(entry) == Exit::ok) return;
  if (entry.contains("shrunk_config"))
    print_note("a small case that fails too: " + json_text(entry.at("shrunk_config")));
  if (!report_.empty()) print_note(replay_command(report_, entry.at("id")));
}

Exit Table::end() const {
  const auto count = [this](const char* status) { return statuses_.contains(status) ? statuses_.at(status) : 0; };
  const std::size_t failed = count("fail") + count("error") + count("timeout");
  const bool nothing_ran = count("pass") + failed == 0 && !statuses_.empty();
  print_line("");
  if (statuses_.empty()) {
    print_line("There are more shards than experiments, so this one is empty.");
  } else if (nothing_ran) {
    print_line("Every case was skipped, so nothing was checked.");
  } else if (!gpu_ran_) {
    print_line(no_gpu_notice);
  }
  std::string summary = fmt::format("{} passed, {} failed", count("pass"), failed);
  if (count("skipped") > 0) summary += fmt::format(", {} skipped", count("skipped"));
  if (!report_.empty()) summary += "; the report is in " + printable(report_.string());
  print_line(summary);

  return nothing_ran ? Exit::machine : exit_;
}

}  // namespace assay
