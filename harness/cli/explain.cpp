#include "harness/cli/selection.hpp"
#include "harness/config/settings.hpp"
#include "harness/terminal/print.hpp"
#include "harness/tools/ncu.hpp"

namespace assay {
namespace {

std::vector<CaseRecord> traced_cases(const Plan& plan, const std::string& device) {
  Supervisor supervisor(device);
  std::vector<CaseRecord> records;
  for (const Case& planned : plan.cases) {
    Experiment experiment = plan.experiments[planned.experiment];
    experiment.settings.timing.kernels = true;
    records.push_back(supervisor.run(request_for(std::move(experiment), planned, Task::time)));
  }
  return records;
}

void show_to_ncu(const Plan& plan, const std::vector<std::string>& ids, Supervisor supervisor) {
  for (const Case& planned : plan.cases) {
    if (std::ranges::count(ids, planned.id) == 0) continue;
    Experiment experiment = plan.experiments[planned.experiment];
    stretch_timeout(experiment.settings, ncu_slowdown);
    // Another worker would write over this one's report.
    if (supervisor.run(request_for(std::move(experiment), planned, Task::profile)).failed()) break;
  }
}

}  // namespace

Exit execute(const ExplainCommand& command) {
  SessionOptions options = session_options(command.selection);
  options.wanted = listed_in(command.ids);
  Session session(read_experiments(command.selection), std::move(options));
  return session.run_with([&](const TakeRecord& take) {
    std::vector<CaseRecord> records = traced_cases(session.plan(), session.device_label());
    const ProfileCases profile = [&](const std::vector<std::string>& wrapper, const std::vector<std::string>& ids) {
      show_to_ncu(session.plan(), ids, Supervisor(session.device_label(), wrapper));
    };
    if (const auto obstacle =
            command.counters_for.empty() ? std::nullopt : add_counters(records, command.counters_for, profile))
      print_error("no counters: " + *obstacle);
    for (std::size_t position = 0; position < records.size(); ++position) take(position, std::move(records[position]));
  });
}

}  // namespace assay
