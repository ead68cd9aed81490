#include "harness/config/settings.hpp"
#include "harness/judge/problem.hpp"
#include "harness/judge/problem_host.hpp"
#include "harness/support/phase.hpp"
#include "harness/support/text.hpp"
#include "python/native/harness/hook.hpp"

namespace assay::python {
namespace {

/// A case of `assay judge`, which the Python side reads and then fills in.
struct JudgedCase {
  Request request;
  CaseRecord record;
  Judgement judgement;

  [[nodiscard]] const Experiment& experiment() const { return *request.experiment; }
  [[nodiscard]] const ProblemFiles& files() const { return experiment().problem.value(); }

  /// From the record of a trial, which was a case of its own. Its reasons get the trial's name, if one is given.
  void settle(const CaseRecord& outcome, const std::string& trial) {
    const std::string opening = trial.empty() ? "" : "with " + trial + ", ";
    record.end_like(outcome);
    record.reason.insert(0, opening);
    record.checks = outcome.checks;
    for (CheckResult& check : record.checks) {
      if (check.failed()) check.detail.insert(0, opening);
    }
    record.inapplicable = outcome.inapplicable;
    record.coverage = outcome.coverage;
    record.timing = outcome.timing;
    record.failed_timing = outcome.failed_timing;
  }
};

std::optional<std::string> arithmetic_text(const ByName<Compute>& setting) {
  return setting.others ? std::optional(std::string(name_of(*setting.others))) : std::nullopt;
}

void bind_question(nb::class_<JudgedCase>& bound) {
  using Self = const JudgedCase&;
  bound.def_prop_ro("problem", [](Self self) { return self.files().file; })
      .def_prop_ro("workloads",
                   [](Self self) {
                     return self.files().workloads.empty() ? std::nullopt : std::optional(self.files().workloads);
                   })
      .def_prop_ro("workload", [](Self self) { return self.files().workload; })
      .def_prop_ro("solutions", [](Self self) { return self.files().solutions; })
      .def_prop_ro("sources_hash", [](Self self) { return self.files().sources_hash; })
      .def_prop_ro("own_data", [](Self self) { return self.files().own_data; })
      .def_prop_ro("variant", [](Self self) { return self.request.variant; })
      .def_prop_ro("compiles_reference", [](Self self) { return self.request.variant == compiled_baseline; })
      .def_prop_ro("only_times", [](Self self) { return self.request.task == Task::time; })
      .def_prop_ro("dtype", [](Self self) { return self.record.dtype; })
      .def_prop_ro("compute", [](Self self) { return arithmetic_text(self.experiment().settings.compute); })
      .def_prop_ro("accumulate", [](Self self) { return arithmetic_text(self.experiment().settings.accumulate); })
      .def_prop_ro("timing_setting",
                   [](Self self) { return json_text(settings_json(self.experiment().settings).at("timing")); })
      .def_prop_ro("dump", [](Self self) { return (Path(self.request.dump_folder) / self.record.dump).string(); });
}

void bind_answer(nb::class_<JudgedCase>& bound) {
  bound.def_rw("judgement", &JudgedCase::judgement)
      .def("judge_by",
           [](JudgedCase& self, const std::string& compute) {
             self.record.compute = compute_named(compute);
             self.record.accumulate = self.experiment().settings.accumulate.others;
           })
      .def("add_trial",
           [](JudgedCase& self, const std::string& name, const CaseRecord& outcome) {
             self.judgement.trials.push_back({name, std::string(name_of(outcome.status)), outcome.reason});
           })
      .def("settle", &JudgedCase::settle);
}

CaseRecord run_problem(const Function& judge, Device& device, const Request& request) {
  const Range range(request.id);
  const Phase phase(Phase::check);
  device.use_default_stream();  // As the suites do
  JudgedCase judged{request, blank_record(request)};
  judged.judgement = *judged.record.judgement;
  judged.record.device = device.label();
  if (!request.dump_folder.empty()) judged.record.dump = file_name_for(request.id);  // It gets a folder for each trial
  judge.run(
      [&](nb::handle module) { module.attr("run")(engine_on(device), nb::cast(&judged, nb::rv_policy::reference)); });
  judged.record.judgement = std::make_shared<Judgement>(std::move(judged.judgement));
  return std::move(judged.record);
}

FoundProblems find_problems(const Function& judge, const ProblemQuery& query) {
  FoundProblems found;
  judge.run([&](nb::handle module) {
    const nb::object answer = module.attr("find")(query.problem, query.solutions, query.dtypes);
    found = {Json::parse(nb::cast<std::string>(answer.attr("config"))),
             nb::cast<std::vector<std::string>>(answer.attr("notices")),
             nb::cast<std::vector<std::string>>(answer.attr("unreadable"))};
  });
  return found;
}

}  // namespace

void bind_problems(nb::module_& module) {
  nb::class_<Judgement>(module, "Judgement")
      .def_rw("suite", &Judgement::suite)
      .def_rw("suite_passes", &Judgement::suite_passes)
      .def_rw("suite_reason", &Judgement::suite_reason)
      .def_rw("difference", &Judgement::difference);
  nb::class_<JudgedCase> bound(module, "JudgedCase");
  bind_question(bound);
  bind_answer(bound);
}

void host_problems() {
  const Function judge(nb::module_::import_("assay.judge"));
  set_problem_host(
      {.find = [=](const ProblemQuery& query) { return find_problems(judge, query); },
       .run = [=](Device& device, const Request& request) { return run_problem(judge, device, request); }});
}

}  // namespace assay::python
