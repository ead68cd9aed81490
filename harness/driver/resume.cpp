#include "harness/driver/resume.hpp"

#include "harness/report/codec.hpp"
#include "harness/report/report_reader.hpp"

namespace assay {

EarlierRun read_earlier_run(const Report& head, const Plan& plan, const std::vector<Hashes>& given_hashes) {
  Report stored = read_report(head.file);
  const auto refusal = [&](const std::string& why) {
    return bad_input("can't resume {}: {}; run without --resume, or with another --out", head.file.string(), why);
  };
  EarlierRun earlier{stored.environment};
  if (earlier.environment.device.name != head.environment.device.name) throw refusal("it is from another device");
  if (!earlier.environment.software || build_difference(*earlier.environment.software, *head.environment.software)) {
    throw refusal("it is from another build, or other plugins");
  }

  std::unordered_map<std::string_view, std::size_t> positions;
  for (const Case& planned : plan.cases) positions.emplace(planned.id, positions.size());
  for (CaseRecord& record : stored.cases) {
    const auto found = positions.find(record.id);
    if (found == positions.end()) throw refusal(fmt::format("its case {} is not in this run", record.id));
    const std::size_t experiment = plan.cases[found->second].experiment;
    if (const auto changed = record.changed_tensor(given_hashes[experiment])) {
      throw refusal(fmt::format("the tensor {} of {} has changed", *changed, record.id));
    }
    const StoredExperiment* then = stored.experiment_of(record);
    if (then == nullptr || to_json(*then) != to_json(head.config->experiments[experiment])) {
      const char* what = plan.experiments[experiment].problem ? "settings or files" : "settings";
      throw refusal(fmt::format("the {} of {} have changed", what, record.id));
    }
    if (!record.was_cut_short()) earlier.records[found->second] = std::move(record);
  }
  return earlier;
}

}  // namespace assay
