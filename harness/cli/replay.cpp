#include "harness/cli/selection.hpp"
#include "harness/driver/provenance.hpp"
#include "harness/report/report_reader.hpp"
#include "harness/support/text.hpp"
#include "harness/tools/sanitizer.hpp"

namespace assay {
namespace {

const CaseRecord& find_case(const Report& report, const std::string& id) {
  std::vector<std::string> ids;
  for (const CaseRecord& record : report.cases) {
    if (ids.emplace_back(record.id) == id) return record;
  }
  throw bad_input("{}: {}", report.file.string(), unknown_name("case", id, ids));
}

/// What failed under a tool may well pass without it.
std::vector<std::string> sanitizers_to_replay(const CaseRecord& record) {
  if (!record.failed()) return {};
  std::vector<std::string> tools;
  for (const char* tool : sanitizer_tools) {
    if (std::ranges::count(record.sanitizers, tool) > 0 || record.find_check(tool) != nullptr) tools.emplace_back(tool);
  }
  return tools;
}

}  // namespace

Exit execute(const ReplayCommand& command) {
  if (same_file(command.report, command.out))
    throw bad_input("--out would overwrite the report that is being replayed");
  const Report report = read_report(command.report);
  const CaseRecord& stored = find_case(report, command.id);
  // A dump is made by the ordinary checks.
  const std::vector<std::string> tools =
      command.dump.empty() ? sanitizers_to_replay(stored) : std::vector<std::string>();
  Experiment experiment = experiment_to_replay(report, stored);
  experiment.variants = {stored.variant};
  experiment.settings.timing.enabled &= !command.no_timing;
  const auto op = experiment.declare();
  if (op->find_variant(stored.variant) == nullptr)
    throw bad_input("{}: {}", command.report, unknown_name("variant", stored.variant, names_in(op->variants)));

  const auto require_same_bytes = [&](const Hashes& hashes) {
    if (const auto changed = stored.changed_tensor(hashes))
      throw bad_input("{}: the tensor {} is not what it was when the report was made", command.report, *changed);
  };
  Hashes replayed;
  const char* as_before = stored.device == "cpu" && tools.empty() ? "cpu" : "cuda";
  Session session({std::move(experiment)},
                  {.devices = devices_named(command.device.empty() ? as_before : command.device),
                   .dump = command.dump,
                   .report = command.out,
                   .wanted = [&](const Case& planned) { return planned.id == command.id; },
                   .nothing_wanted = fmt::format("{}: the report's config no longer yields this case", command.report),
                   .on_case = [&](const CaseRecord& record) { replayed = record.hashes; }});
  require_same_bytes(session.given_hashes(0));
  const auto under_tools = [&](const TakeRecord& take) {
    Sanitizer(tools, session.device_label()).run(session.plan(), take);
  };
  const Exit exit = tools.empty() ? session.run() : session.run_with(under_tools);
  require_same_bytes(replayed);  // Generated tensors are known only now
  return exit;
}

}  // namespace assay
