#include "harness/run/sanitizer.hpp"

#include <algorithm>
#include <sstream>

#include "harness/config/settings.hpp"
#include "harness/run/tools.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

bool is_race_in_cublas(std::string_view line) {
  return line.find("Race reported") != std::string_view::npos && line.find(" at nvjet_") != std::string_view::npos;
}

/// The check of a case in which the tool found nothing.
Json clean_check(const Plan& plan, const Case& planned, const std::string& tool) {
  if (tool == "initcheck" &&
      plan.experiments[planned.experiment].declare()->find_variant(planned.variant)->untracked_stores) {
    return {{"name", tool},
            {"status", "warn"},
            {"detail", "the variant declares untracked stores, so its buffers were filled beforehand"}};
  }
  return {{"name", tool}, {"status", "pass"}};
}

/// Folds one tool's verdict into a case's outcome.
void add_verdict(Json& outcome, const Json& run, const std::string& tool, const std::optional<std::string>& findings,
                 const Json& if_clean) {
  if (outcome.is_null()) outcome = run;
  if (run.at("status") == "skipped") return;
  if (findings) {
    outcome["checks"].push_back({{"name", tool}, {"status", "fail"}, {"detail", *findings}});
    if (outcome["status"] != "fail") outcome.update({{"status", "fail"}, {"reason", tool + ": " + *findings}});
  } else if (run.at("status") == "pass") {
    outcome["checks"].push_back(if_clean);
  } else if (outcome["status"] == "pass") {
    outcome.update({{"status", run.at("status")}, {"reason", run.at("reason")}});
  }
}

}  // namespace

std::optional<std::string> sanitizer_findings(std::string_view log) {
  constexpr std::size_t most_lines = 8;
  std::vector<std::string> lines;
  bool clean = false;
  bool in_backtrace = false;
  std::istringstream stream{std::string(log)};
  for (std::string line; std::getline(stream, line);) {
    line.erase(0, line.find_first_not_of("= "));
    if (line.find("SUMMARY: ") != std::string::npos) clean = line.find("SUMMARY: 0 ") != std::string::npos;
    in_backtrace = !line.empty() && (in_backtrace || line.starts_with("Saved host backtrace"));
    if (!line.empty() && !in_backtrace && line != "COMPUTE-SANITIZER" && lines.size() < most_lines)
      lines.push_back(line);
  }
  if (clean) return std::nullopt;
  if (std::ranges::any_of(lines, is_race_in_cublas)) {
    lines.emplace_back(
        "racecheck 2025.3 reports false races in cuBLASLt's nvjet_ kernels; "
        "put compute-sanitizer 2026.1 or later first on PATH");
  }
  return lines.empty() ? "the tool ended without a summary" : join(lines, "\n");
}

Sanitizer::Sanitizer(std::vector<std::string> tools, std::string device)
    : tools_(std::move(tools)), device_(std::move(device)), program_(require_tool("compute-sanitizer")) {}

/// A log doesn't say which case it speaks of, and starting the tool takes seconds. So a range of cases shares a
/// process, and is halved only if something is found.
void Sanitizer::run_range(const Plan& plan, const std::string& tool, std::size_t first, std::size_t end,
                          std::vector<Json>& outcomes) const {
  constexpr double slowdown = 10;
  const Path log = folder_.path() / "log";
  std::vector<Json> runs;
  bool stumbled = false;
  {
    Supervisor supervisor(
        {device_, {program_.string(), "--tool", tool, "--log-file", log.string(), "--print-limit", "20"}});
    for (std::size_t position = first; position < end && !stumbled; ++position) {
      Experiment experiment = plan.experiments[plan.cases[position].experiment];
      stretch_timeout(experiment.settings, slowdown);
      runs.push_back(supervisor.run(experiment, plan.cases[position], Task::exercise));
      stumbled = runs.back().at("status") != "pass" && runs.back().at("status") != "skipped";
    }
  }
  const bool timed_out = runs.back().at("status") == "timeout";
  const std::optional<std::string> findings = timed_out ? std::nullopt : sanitizer_findings(read_file(log));
  if ((stumbled || findings) && end - first > 1) {
    const std::size_t middle = first + (end - first) / 2;
    run_range(plan, tool, first, middle, outcomes);
    run_range(plan, tool, middle, end, outcomes);
    return;
  }
  for (std::size_t position = first; position < end; ++position) {
    add_verdict(outcomes[position], runs[position - first], tool, findings,
                clean_check(plan, plan.cases[position], tool));
  }
}

void Sanitizer::run(const Plan& plan, const RecordOutcome& record) const {
  constexpr std::size_t batch = 256;
  std::vector<Json> outcomes(plan.cases.size());
  for (std::size_t first = 0; first < plan.cases.size(); first += batch) {
    const std::size_t end = std::min(first + batch, plan.cases.size());
    for (const std::string& tool : tools_) run_range(plan, tool, first, end, outcomes);
    for (std::size_t position = first; position < end; ++position) record(position, std::move(outcomes[position]));
  }
}

}  // namespace assay
