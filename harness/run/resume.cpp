#include "harness/run/resume.hpp"

#include "harness/config/config.hpp"
#include "harness/report/report_reader.hpp"

namespace assay {

EarlierRun read_earlier_run(const Path& report, const Plan& plan, const Json& environment,
                            const std::vector<Hashes>& given_hashes) {
  const Report stored(report);
  const auto refusal = [&](const std::string& why) {
    return bad_input("can't resume {}: {}; run without --resume, or with another --out", report.string(), why);
  };
  EarlierRun earlier{stored.root().at("environment").json(), {}};
  if (earlier.environment.at("device").at("name") != environment.at("device").at("name")) {
    throw refusal("it is from another device");
  }
  if (earlier.environment.value("software", Json()) != environment.at("software")) {
    throw refusal("it is from another build, or other plugins");
  }

  std::unordered_map<std::string_view, std::size_t> positions;
  for (const Case& planned : plan.cases) positions.emplace(planned.id, positions.size());
  for (const Node& entry : stored.cases()) {
    const std::string id = entry.at("id").text();
    const auto found = positions.find(id);
    if (found == positions.end()) throw refusal(fmt::format("its case {} is not in this run", id));
    const std::size_t experiment = plan.cases[found->second].experiment;
    if (stored.experiment_of(entry).json() != experiment_json(plan.experiments[experiment], report.parent_path())) {
      throw refusal(fmt::format("the settings of {} have changed", id));
    }
    if (const auto changed = changed_tensor(entry.json(), given_hashes[experiment])) {
      throw refusal(fmt::format("the tensor {} of {} has changed", *changed, id));
    }
    earlier.entries[found->second] = entry.json();
  }
  return earlier;
}

}  // namespace assay
