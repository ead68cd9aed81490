#include "harness/report/entry.hpp"

#include "harness/measure/statistics.hpp"
#include "harness/support/text.hpp"

namespace assay {

void add_rates(Json& entry, const Json& environment) {
  Json& timing = entry["timing"];
  const double nanoseconds = std::max(timing.at("median_ns").get<double>(), 1.0);
  const double gb_s = timing.value("bytes", 0.0) / nanoseconds;
  const double gop_s = timing.value("operations", 0.0) / nanoseconds;
  timing["gb_s"] = gb_s;
  timing["gop_s"] = gop_s;

  // A cpu variant in a run on a GPU has no ceilings of its own.
  const Json& device = environment.at("device");
  if ((entry.at("device") == "cpu") != (device.value("kind", "") == "cpu")) return;
  const Json& ceilings = environment.at("ceilings");
  const double unknown = INFINITY;
  const double memory_share = gb_s / ceilings.value("copy_gb_s", unknown);
  const char* arithmetic = timing.value("unit", Json()) == "binary" ? "binary_gop_s" : "f32_gop_s";
  const double arithmetic_share = gop_s / ceilings.value(arithmetic, unknown);
  timing["share_of_ceiling"] = std::max(memory_share, arithmetic_share);
  timing["ceiling"] = memory_share >= arithmetic_share ? "copy_gb_s" : arithmetic;
  if (timing.at("mode") == "cold" && gb_s > device.value("peak_gb_s", unknown)) timing["above_peak"] = true;
}

void add_repeat(Json& entry, const Json& outcome) {
  if (entry.at("status") != "pass" && entry.at("status") != "skipped") return;
  if (outcome.at("status") != "pass") {
    entry.erase("timing");
    for (const char* key : {"status", "reason", "blame"}) {
      if (outcome.contains(key)) entry[key] = outcome[key];
    }
    if (outcome.at("status") == "fail") entry["checks"] = outcome.at("checks");
    return;
  }
  if (entry.at("status") != "pass" || !outcome.contains("timing")) return;
  if (!entry.contains("timing")) {
    entry["timing"] = outcome["timing"];
    return;
  }
  Json& timing = entry["timing"];
  for (const Json& median : outcome["timing"].at("process_medians_ns")) timing["process_medians_ns"].push_back(median);
  const Median median = median_of(timing["process_medians_ns"].get<std::vector<double>>());
  timing.update({{"median_ns", median.value}, {"interval_ns", {median.low, median.high}}, {"noise", median.noise()}});
  if (!outcome["timing"].value("held", true)) timing["held"] = false;
}

Exit exit_for(const Json& entry) {
  if (entry.at("status") == "pass" || entry.at("status") == "skipped") return Exit::ok;
  const std::string blame = entry.value("blame", "");
  if (blame == "machine") return Exit::machine;
  return blame == "input" ? Exit::bad_input : Exit::wrong;
}

std::string replay_command(const Path& report, const std::string& id) {
  const bool looks_like_flag = id.starts_with('-') || report.string().starts_with('-');
  return fmt::format("assay replay {}{} {}", looks_like_flag ? "-- " : "", shell_word(report.string()), shell_word(id));
}

}  // namespace assay
