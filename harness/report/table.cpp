#include "harness/report/table.hpp"

#include <unistd.h>

#include "harness/support/text.hpp"

namespace assay {
namespace {

constexpr std::string_view row_format = "  {:<26} {} {:>10} {:>10} {:>7} {:>8}";

/// Not `fmt::print`, which throws if the reader of a pipe has gone.
void print_line(const std::string& line) {
  std::fputs((line.substr(0, line.find_last_not_of(' ') + 1) + '\n').c_str(), stdout);
  std::fflush(stdout);
}

void print_note(const std::string& text) {
  std::string indented = "      ";
  for (const char c : printable(text)) indented += c == '\n' ? "\n        " : std::string(1, c);
  print_line(indented);
}

std::string percent(double share) {
  if (share > 99.99) return ">9999%";
  return fmt::format("{:.{}f}%", 100 * share, share < 0.0995 ? 1 : 0);
}

std::string bound_used(const Json& entry) {
  std::optional<double> most;
  for (const Json& check : entry.at("checks")) {
    const auto share = check.find("share_of_bound");
    if (share != check.end()) most = std::max(most.value_or(0), share->is_number() ? share->get<double>() : INFINITY);
  }
  return most ? percent(*most) : "";
}

std::string share_in(const Json& timing, const char* key) {
  return timing.contains(key) ? percent(timing.at(key)) : "";
}

Exit exit_for(const Json& entry) {
  if (entry.at("status") == "pass" || entry.at("status") == "skipped") return Exit::ok;
  const std::string blame = entry.value("blame", "");
  if (blame == "machine") return Exit::machine;
  return blame == "input" ? Exit::bad_input : Exit::wrong;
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
  const char* no_colour = std::getenv("NO_COLOR");
  colour_ = isatty(STDOUT_FILENO) != 0 && (no_colour == nullptr || *no_colour == 0);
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

std::string Table::painted(std::string_view text, std::string_view status) const {
  const std::map<std::string_view, int> codes{{"heading", 1}, {"pass", 32}, {"skipped", 33}};
  return colour_ ? fmt::format("\x1b[{}m{}\x1b[0m", codes.contains(status) ? codes.at(status) : 31, text)
                 : std::string(text);
}

void Table::heading(const std::string& text) const { print_line(painted(printable(text), "heading")); }

void Table::row(const Json& entry, std::string_view mode) {
  const std::string status = entry.at("status");
  ++statuses_[status];
  ++exits_[exit_for(entry)];
  gpu_ran_ = gpu_ran_ || (entry.at("device") != "cpu" && status != "skipped");

  const Json timing = entry.value("timing", Json::object());
  const std::string label =
      fmt::format("{:<7} {} {}", entry.at("pass").get<std::string>(), entry.at("variant").get<std::string>(), mode);
  print_line(fmt::format(row_format, printable(label), painted(fmt::format("{:<7}", status), status), bound_used(entry),
                         timing.empty() ? "" : duration_text(timing.at("median_ns")), share_in(timing, "noise"),
                         share_in(timing, "share_of_ceiling")));
  notes(entry);
  timing_notes(timing);
}

void Table::notes(const Json& entry) const {
  for (const Json& check : entry.at("checks")) {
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
  if (!report_.empty()) {
    const std::string id = entry.at("id");
    const bool looks_like_flag = id.starts_with('-') || report_.string().starts_with('-');
    print_note(fmt::format("assay replay {}{} {}", looks_like_flag ? "-- " : "", shell_word(report_.string()),
                           shell_word(id)));
  }
}

Exit Table::end() const {
  const auto count = [this](const char* status) { return statuses_.contains(status) ? statuses_.at(status) : 0; };
  const std::size_t failed = count("fail") + count("error") + count("timeout");
  const bool nothing_ran = count("pass") + failed == 0;
  print_line("");
  if (nothing_ran) {
    print_line("Every case was skipped, so nothing was checked.");
  } else if (!gpu_ran_) {
    print_line("No GPU kernel ran. Results on the CPU show nothing about a kernel.");
  }
  std::string summary = fmt::format("{} passed, {} failed", count("pass"), failed);
  if (count("skipped") > 0) summary += fmt::format(", {} skipped", count("skipped"));
  if (!report_.empty()) summary += "; the report is in " + printable(report_.string());
  print_line(summary);

  for (const Exit exit : {Exit::bad_input, Exit::wrong, Exit::machine}) {
    if (exits_.contains(exit)) return exit;
  }
  return nothing_ran ? Exit::machine : Exit::ok;
}

}  // namespace assay
