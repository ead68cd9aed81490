// The gate of a pytest suite: its baseline, its rounds and its verdicts. Python runs the tests.

#include "harness/compare/gate.hpp"
#include "harness/driver/code_watch.hpp"
#include "harness/gate/separation.hpp"
#include "harness/report/report_reader.hpp"
#include "harness/support/text.hpp"
#include "harness/terminal/comparison_table.hpp"
#include "harness/tools/ncu.hpp"
#include "python/native/harness/bindings.hpp"

namespace assay::python {
namespace {

class TestGate {
 public:
  TestGate(const std::string& revision, const Path& project, const std::vector<std::string>& shared)
      : baseline_(baseline_of_tests(revision, project, shared)) {}

  [[nodiscard]] const Checkouts& checkouts() const { return baseline_.checkouts.value(); }
  std::string load_log(Side side) { return code_.at(static_cast<std::size_t>(side)).location(); }

  /// `measure` gives the file of the side's report. Returns the ids to explain.
  std::map<Side, std::vector<std::string>> run(const nb::callable& measure, int max_processes) {
    const Measure in_turn = [&](Side side, int processes, const std::vector<std::string>& ids) {
      return [this, pending = measure(side, processes, ids)] {
        Report report = read_report(nb::cast<Path>(pending()));
        require_separate(baseline_, code_of(Side::baseline), code_of(Side::candidate));
        return report;
      };
    };
    return ids_to_explain(run_gate(in_turn, {}, max_processes), {});
  }

  void close() { baseline_.exported.reset(); }

 private:
  LoadedCode code_of(Side side) {
    const std::shared_ptr<const LoadedCode> code = code_.at(static_cast<std::size_t>(side)).read();
    return code ? *code : LoadedCode();
  }

  Baseline baseline_;
  std::array<CodeWatch, 2> code_;  ///< By side
};

struct CaseVerdict {
  std::string id, verdict;
  bool is_fine = true;
  std::string text;
};

struct GateVerdicts {
  std::vector<CaseVerdict> cases;
  std::vector<std::string> table;
  bool has_compared = false;
};

GateVerdicts verdicts_on(const Path& baselines_file, const Path& candidates_file) {
  const Report baseline = read_report(baselines_file);
  const Report candidate = read_report(candidates_file);
  const Comparison comparison = compare(baseline, candidate, {});
  GateVerdicts verdicts{.table = comparison_lines(comparison, false, {}), .has_compared = comparison.shares_a_case()};
  for (const CaseComparison& pair : comparison.cases) {
    std::vector<std::string> lines = pair.notes();
    if (pair.ratio)
      lines.push_back(fmt::format("{}, then {}: a ratio of {}", time_or_status(pair.baseline),
                                  time_or_status(pair.candidate), pair.ratio_text()));
    verdicts.cases.push_back(
        {pair.id(), std::string(name_of(pair.verdict)), pair.exit() == Exit::ok, printable(join(lines, "\n"))});
  }
  return verdicts;
}

}  // namespace

void bind_test_gate(nb::module_& module) {
  bind_enum<Side>(module, "Side");
  module.attr("DEFAULT_MAX_GATE_PROCESSES") = default_max_gate_processes;
  nb::class_<TestGate>(module, "TestGate")
      .def(nb::init<const std::string&, const Path&, const std::vector<std::string>&>())
      .def_prop_ro(
          "folders",
          [](const TestGate& gate) { return std::pair(gate.checkouts().baseline, gate.checkouts().candidate); })
      .def_prop_ro("baselines_environment", [](const TestGate& gate) { return gate.checkouts().environment(); })
      .def("load_log", &TestGate::load_log)
      .def("run", &TestGate::run)
      .def("close", &TestGate::close);
  nb::class_<CaseVerdict>(module, "CaseVerdict")
      .def_ro("id", &CaseVerdict::id)
      .def_ro("verdict", &CaseVerdict::verdict)
      .def_ro("is_fine", &CaseVerdict::is_fine)
      .def_ro("text", &CaseVerdict::text);
  nb::class_<GateVerdicts>(module, "GateVerdicts")
      .def_ro("cases", &GateVerdicts::cases)
      .def_ro("table", &GateVerdicts::table)
      .def_ro("has_compared", &GateVerdicts::has_compared);
  module.def("verdicts_on", &verdicts_on);
  module.def("with_counters", [](std::vector<CaseRecord> records, const Path& report, const nb::callable& run) {
    const std::optional<std::string> obstacle =
        add_counters(records, report, [&](const auto& wrapper, const auto& ids) { run(wrapper, ids); });
    return std::pair(records, obstacle);
  });
}

}  // namespace assay::python
