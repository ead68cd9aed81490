#include "harness/tools/sanitizer.hpp"

#include <algorithm>
#include <sstream>

#include <utility>
#include "harness/config/settings.hpp"
#include "harness/support/text.hpp"
#include "harness/tools/locate.hpp"

namespace assay {
namespace {

bool is_race_in_cublas(std::string_view line) {
  return line.find("Race reported") != std::string_view::npos && line.find(" at nvjet_") != std::string_view::npos;
}

/// The check of a case in which the tool found nothing.
CheckResult clean_check(const Plan& plan, const Case& planned, const std::string& tool) {
  CheckResult check{tool};
  if (tool != "initcheck") return check;
  const auto op = plan.experiments[planned.experiment].declare();
  if (const VariantSpec* variant = op->find_variant(planned.variant); variant != nullptr && variant->untracked_stores)
    check.warn("the variant declares untracked stores, so its buffers were filled beforehand");
  return check;
}

/// Folds one tool's verdict into a case's record.
void add_verdict(std::optional<CaseRecord>& record, const CaseRecord& run, CheckResult check,
                 const std::optional<std::string>& findings) {
  if (!record) record = run;
  if (run.skipped()) return;
  record->sanitizers.push_back(check.name);
  if (findings) check.fail(*findings);
  if (findings || run.passed()) {
    record->add_check(std::move(check));
  } else if (record->passed()) {
    record->end_like(run);
  }
}

}  // namespace

std::optional<std::string> sanitizer_findings(std::string_view log) {
  constexpr std::size_t max_lines = 8;
  std::vector<std::string> lines;
  bool clean = false;
  bool in_backtrace = false;
  std::istringstream stream{std::string(log)};
  for (std::string line; std::getline(stream, line);) {
    line.erase(0, line.find_first_not_of("= "));
    if (line.find("SUMMARY: ") != std::string::npos) clean = line.find("SUMMARY: 0 ") != std::string::npos;
    in_backtrace = !line.empty() && (in_backtrace || line.starts_with("Saved host backtrace"));
    if (!line.empty() && !in_backtrace && line != "COMPUTE-SANITIZER" && lines.size() < max_lines)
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
                          std::vector<std::optional<CaseRecord>>& records) const {
  constexpr double slowdown = 10;
  const Path log = folder_.path() / "log";
  std::vector<CaseRecord> runs;
  bool stumbled = false;
  {
    Supervisor supervisor(device_,
                          {program_.string(), "--tool", tool, "--log-file", log.string(), "--print-limit", "20"});
    for (std::size_t position = first; position < end && !stumbled; ++position) {
      Experiment experiment = plan.experiments[plan.cases[position].experiment];
      stretch_timeout(experiment.settings, slowdown);
      runs.push_back(supervisor.run(request_for(std::move(experiment), plan.cases[position], Task::exercise)));
      stumbled = runs.back().failed();
    }
  }
  const bool timed_out = runs.back().status == CaseStatus::timeout;
  const std::optional<std::string> findings = timed_out ? std::nullopt : sanitizer_findings(read_file(log));
  if ((stumbled || findings) && end - first > 1) {
    const std::size_t middle = first + (end - first) / 2;
    run_range(plan, tool, first, middle, records);
    run_range(plan, tool, middle, end, records);
    return;
  }
  for (std::size_t position = first; position < end; ++position) {
    add_verdict(records[position], runs[position - first], clean_check(plan, plan.cases[position], tool), findings);
  }
}

void Sanitizer::run(const Plan& plan, const TakeRecord& take) const {
  constexpr std::size_t batch = 256;
  std::vector<std::optional<CaseRecord>> records(plan.cases.size());
  for (std::size_t first = 0; first < plan.cases.size(); first += batch) {
    const std::size_t end = std::min(first + batch, plan.cases.size());
    for (const std::string& tool : tools_) run_range(plan, tool, first, end, records);
    for (std::size_t position = first; position < end; ++position)
      take(position, *std::exchange(records[position], {}));
  }
}

}  // namespace assay
