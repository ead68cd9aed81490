#include "harness/catalog/catalog.hpp"
#include "harness/cli/selection.hpp"
#include "harness/config/config.hpp"
#include "harness/report/report_reader.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

const Node& find_case(const Report& report, const std::string& id) {
  std::vector<std::string> ids;
  for (const Node& entry : report.cases()) {
    if (ids.emplace_back(entry.at("id").text()) == id) return entry;
  }
  throw report.root().complaint(unknown_name("case", id, ids));
}

}  // namespace

Exit execute(const ReplayCommand& command) {
  if (same_file(command.report, command.out))
    throw bad_input("--out would overwrite the report that is being replayed");
  const Report report(command.report);
  const Node& entry = find_case(report, command.id);
  const Node& resolved = report.experiment_of(entry);
  const Path base = Path(command.report).parent_path();
  if (loaded_plugins().empty()) load_plugins(report.root().at("config"), base);  // --plugin stands in for the report's
  Experiment experiment = read_resolved_experiment(resolved, base);
  experiment.variants = {entry.at("variant").text()};
  experiment.settings.timing.enabled &= !command.no_timing;
  const auto op = experiment.declare();
  if (op->find_variant(experiment.variants[0]) == nullptr) {
    throw entry.at("variant").complaint(unknown_name("variant", experiment.variants[0], names_in(op->variants)));
  }

  SessionOptions options;
  const char* as_before = entry.at("device").text() == "cpu" ? "cpu" : "cuda";
  options.devices = devices_named(command.device.empty() ? as_before : command.device);
  options.dump = command.dump;
  options.report = command.out;
  options.wanted = [&](const Case& planned) { return planned.id == command.id; };
  options.nothing_wanted = fmt::format("{}: the report's config no longer yields this case", entry.place());
  Session session({std::move(experiment)}, std::move(options));

  const auto require_same_bytes = [&](const Hashes& hashes) {
    const auto changed = changed_tensor(entry.json(), hashes);
    if (changed)
      throw bad_input("{}: the tensor {} is not what it was when the report was made", command.report, *changed);
  };
  require_same_bytes(session.given_hashes(0));
  const Exit exit = session.run();
  require_same_bytes(session.entry(0).value("hashes", Hashes()));  // Generated tensors are known only now
  return exit;
}

}  // namespace assay
