#include "harness/compare/gate.hpp"

#include "assay/op.hpp"
#include "tests/support/sandbox.hpp"

namespace assay::test {
namespace {

TEST(StudentQuantile, MatchesTheTables) {
  EXPECT_NEAR(student_quantile(0.025, 1), 12.706, 1e-3);
  EXPECT_NEAR(student_quantile(0.025, 2), 4.303, 1e-3);
  EXPECT_NEAR(student_quantile(0.005, 7), 3.499, 1e-3);
  EXPECT_NEAR(student_quantile(0.0005, 30), 3.646, 1e-3);
  EXPECT_NEAR(student_quantile(0.025, 1'000'000), 1.96, 3e-3);
}

TEST(RatioInterval, HoldsTheTruthAsOftenAsItClaims) {
  Random random(2);
  for (const int processes : {3, 6, 20}) {
    int low_held = 0;
    int high_held = 0;
    for (int trial = 0; trial < 2000; ++trial) {
      TimingRecord before;
      TimingRecord after;
      for (int process = 0; process < processes; ++process) {
        before.process_medians_ns.push_back(1e5 * std::exp(0.02 * random.normal()));
        after.process_medians_ns.push_back(1.1e5 * std::exp(0.02 * random.normal()));
      }
      const Ratio ratio = ratio_of(before, after, 1);
      low_held += static_cast<int>(ratio.low <= 1.1);
      high_held += static_cast<int>(1.1 <= ratio.high);
    }
    EXPECT_NEAR(low_held, 1950, 25) << processes;
    EXPECT_NEAR(high_held, 1900, 35) << processes;
  }
}

TEST(RatioInterval, IsFiniteHoweverNoisyOneProcessIs) {
  const TimingRecord wild{.median_ns = 1e5, .process_medians_ns = {1e5}, .noise = 3};
  const Ratio ratio = ratio_of(wild, wild, 1);
  EXPECT_TRUE(ratio.low > 0 && ratio.low < 0.01);
  EXPECT_TRUE(std::isfinite(ratio.high));
}

TEST(GateRounds, AlternateAndGoOnlyToUndecidedCases) {
  GateReports sides;
  for (const char* id : {"steady", "erratic"}) {
    CaseRecord result;
    result.id = id;
    result.timing = TimingRecord();
    sides.baseline.cases.push_back(result);
  }
  sides.candidate = sides.baseline;
  std::string order;
  const auto measure = [&](Side side, int processes, const Words& ids) {
    order += side == Side::baseline ? 'b' : 'c';
    Report& results = side == Side::baseline ? sides.baseline : sides.candidate;
    for (CaseRecord& result : results.cases) {
      if (processes > 1 && std::ranges::find(ids, result.id) == ids.end()) continue;
      result.timing->process_medians_ns.push_back(result.id == "steady" ? 1e5 : 1e5 * processes);
    }
    return [&results] { return results; };
  };
  const GateReports results = run_gate(measure, {}, 7);
  EXPECT_EQ(order, "cbbccbbccbbccb");
  EXPECT_EQ(results.candidate.cases[0].timing->process_medians_ns.size(), 5U);
  EXPECT_EQ(results.candidate.cases[1].timing->process_medians_ns.size(), 7U);
  EXPECT_EQ(compare(results.baseline, results.candidate, {}).exit, Exit::noisy);
}

class Gate : public Sandbox {
 protected:
  [[nodiscard]] Outcome gate(const std::string& baseline, const std::string& variants = R"("asleep")") const {
    write("nap.json",
          R"({"plugins": [)" + json_text(installed("lib/libpaced_slowed.so")) +
              R"(], "timing": {"mode": "hot", "max_samples": 5}, "experiments": [{"op": "nap", "variants": )" +
              variants + "}]}");
    return assay({"gate", "nap.json", "--device", "cpu", "--threshold", "0.5", "--baseline", baseline});
  }
};

TEST_F(Gate, PassesOneProgramAgainstItselfAndKeepsBothReports) {
  EXPECT_THAT(gate(program()), ExitsSaying(0, "1 same"));
  EXPECT_GE(only_case().at("timing").at("process_medians_ns").size(), 5U);
  EXPECT_THAT(assay({"compare", "assay-baseline.json", "assay-report.json", "--threshold", "0.5"}), Exits(0));
  EXPECT_EQ(execute({"ls", "-A"}).out, "assay-baseline.json\nassay-report.json\nnap.json\n");
}

TEST_F(Gate, JudgesAPluginAgainstAnotherBuildOfItThatLacksAVariant) {
  EXPECT_THAT(gate(installed("lib/libpaced.so"), R"(["asleep", "only_when_slowed"])"),
              ExitsSaying(4, "1 slower, 1 new"));
}

TEST_F(Gate, ABaselineThatGivesNoReportIsNoPass) {
  write("assay-report.json", "earlier");
  EXPECT_THAT(gate("/bin/true"), ExitsSaying(2, "without a report"));
  EXPECT_THAT(gate("nap.json"), ExitsSaying(2, "neither a program nor a plugin"));
  EXPECT_THAT(gate("absent"), ExitsSaying(2, "no such file"));
  EXPECT_THAT(assay({"gate", "nap.json", "--baseline", program(), "--shard", "1/2"}), ExitsSaying(2, "--filter"));
  EXPECT_EQ(read("assay-report.json"), "earlier");
}

TEST_F(Gate, AWrongCandidateFails) {
  configure(R"({"op": "cube", "variants": "cpu_crash", "passes": "forward"})");
  EXPECT_THAT(assay({"gate", "config.json", "--device", "cpu", "--baseline", program()}), ExitsSaying(1, "1 wrong"));
}

}  // namespace
}  // namespace assay::test
