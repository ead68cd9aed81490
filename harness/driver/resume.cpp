#include "harness/driver/resume.hpp"

#include <set>
#include "harness/driver/code_watch.hpp"
#include "harness/report/codec.hpp"
#include "harness/report/report_reader.hpp"
#include "harness/terminal/print.hpp"

namespace assay {

namespace {

/// The report's entries of code that is still the same, by their keys.
std::map<std::string, std::shared_ptr<const LoadedCode>> unchanged_code(const Report& stored, bool is_gate_side) {
  std::map<std::string, std::shared_ptr<const LoadedCode>> unchanged;
  std::set<std::string> changes;
  for (const auto& [key, entry] : stored.code) {
    LoadedCode code = code_at(stored, entry);
    const std::optional<std::string> change = change_since(code);
    if (change && is_gate_side) throw bad_input("{} changed during the gate; run the gate again", *change);
    if (!change) unchanged[key] = std::make_shared<LoadedCode>(std::move(code));
    if (change && changes.insert(*change).second)
      print_error(*change + " has changed, so the cases that used it run again");
  }
  return unchanged;
}

}  // namespace

EarlierRun read_earlier_run(const Report& head, const Plan& plan, const std::vector<Hashes>& given_hashes,
                            bool is_gate_side) {
  Report stored = read_report(head.file);
  const auto refusal = [&](const std::string& why) {
    return bad_input("can't resume {}: {}; run without --resume, or with another --out", head.file.string(), why);
  };
  EarlierRun earlier{stored.environment};
  if (earlier.environment.device.name != head.environment.device.name) throw refusal("it is from another device");
  if (!earlier.environment.software || build_difference(*earlier.environment.software, *head.environment.software)) {
    throw refusal("it is from another build, or other plugins");
  }

  const auto code = unchanged_code(stored, is_gate_side);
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
    if (!record.code.empty() && !code.contains(record.code)) continue;
    if (!record.code.empty()) record.loaded = code.at(record.code);
    // What a skipped case lacked, such as a package, is in no log.
    const bool may_run_now = record.skipped() && !record.tuning && !is_gate_side;
    if (!record.was_cut_short() && !may_run_now) earlier.records[found->second] = std::move(record);
  }
  return earlier;
}

}  // namespace assay
