// Exit code 0 means that everything asked for was run and compared.

#include "tests/support/reports.hpp"
#include "tests/support/scripted.hpp"

namespace assay::test {
namespace {

using GateVerdict = Scripted;

TEST_F(GateVerdict, ACrashedBaselineLeavesNothingToCompareWith) {
  EXPECT_THAT(gate_with("crash", ""), ExitsSaying(6, "1 no baseline"));
}

TEST_F(GateVerdict, ARenamedVariantIsNotCompared) {
  write("mixed.json", R"({"timing": {"mode": "hot", "max_samples": 5}, "experiments": [
      {"op": "twice", "variants": "renamed"}, {"op": "cube", "variants": "cpu_right", "timing": {"enabled": false}}],
      "plugins": [)" + json_text(faults_plugin()) +
                          "]}");
  const Outcome outcome = assay({"gate", "mixed.json", "--device", "cpu", "--plugin",
                                 build("new/p.so", "variant=renamed"), "--baseline", build("old/p.so")});
  EXPECT_THAT(outcome, ExitsSaying(6, "no case was timed on both sides"));
}

TEST_F(GateVerdict, ANamedVariantThatNeverRanIsNoPass) {
  write("both.json",
        R"({"timing": {"enabled": false}, "experiments": [{"op": "twice", "variants": ["cpu", "mine"]}]})");
  EXPECT_THAT(run_with("skip=no", "both.json"), ExitsSaying(3, "No case of the variant mine of twice ran: no"));
  EXPECT_THAT(gate_with("skip=no", "skip=no", "both.json"), ExitsSaying(3, "No case of the variant mine"));
}

TEST_F(GateVerdict, OneSampleIsTooNoisyToTell) {
  write("once.json",
        R"({"timing": {"min_samples": 1, "max_samples": 1}, "experiments": [{"op": "twice", "variants": "mine"}]})");
  ASSERT_THAT(run_with("ms=1", "once.json", {"--out", "first.json"}), Exits(0));
  ASSERT_THAT(run_with("ms=20", "once.json"), Exits(0));
  EXPECT_EQ(only_case().at("timing").at("noise"), 1);
  EXPECT_THAT(assay({"compare", "first.json", "assay-report.json"}), ExitsSaying(5, "1 too noisy"));
}

TEST_F(GateVerdict, StallsCountOnEitherSideOfTheLaunchButOneProcesssHiccupDoesnt) {
  const auto compared_with = [this](const char* key, const std::vector<double>& values) {
    Json entry = timed_case("n", 1e5);
    write("before.json", json_text(report_with({entry})));
    entry["timing"][key] = values;
    write("after.json", json_text(report_with({entry})));
    return assay({"compare", "before.json", "after.json"});
  };
  EXPECT_THAT(compared_with("process_mean_ratios", {1.3, 1.31, 1.29, 1.3, 1.3}), ExitsSaying(4, "1 slower"));
  EXPECT_THAT(compared_with("process_mean_ratios", {1, 1, 9, 1, 1}), ExitsSaying(0, "1 same"));
  EXPECT_THAT(compared_with("process_host_means_ns", {8e5, 7e5, 9e5, 8e5, 8e5}), ExitsSaying(4, "waits for the host"));
  EXPECT_THAT(compared_with("process_host_means_ns", {8e4, 7e4, 9e4, 8e4, 8e4}), ExitsSaying(0, "1 same"));
}

TEST_F(GateVerdict, UntimedCasesAreCheckedOnlyAndPass) {
  const Outcome outcome = gate_with("", "ms=1", "untimed.json");
  EXPECT_THAT(outcome, ExitsSaying(0, "1 checked only"));
  EXPECT_THAT(outcome.out, Not(HasSubstr("same")));
}

TEST_F(GateVerdict, AThresholdMeantAsAPercentageOpensWithAWarning) {
  write("lax.json",
        R"({"threshold": 5, "timing": {"enabled": false}, "experiments": [{"op": "twice", "variants": "mine"}]})");
  EXPECT_THAT(run_with("", "lax.json"), ExitsSaying(0, "write 0.05"));
  EXPECT_THAT(gate_with("", "", "lax.json").out, HasSubstr("write 0.05"));
  EXPECT_THAT(assay({"export", "assay-baseline.json", "assay-report.json", "--format", "markdown"}),
              ExitsSaying(0, "500%"));
}

TEST_F(GateVerdict, AWrongCandidateFailsWhateverTheBaselineRan) {
  for (const char* baseline : {"skip=no", "variant=older", "op=other", "exit_on_load"}) {
    ASSERT_THAT(gate_with("", "", "untimed.json"), Exits(0));
    EXPECT_THAT(gate_with(baseline, "error_ppm=1000", "untimed.json"), ExitsSaying(1, "1 wrong")) << baseline;
    EXPECT_THAT(each(report(), "status"), ElementsAre("fail")) << baseline;
    EXPECT_THAT(each(report("assay-baseline.json"), "status"), Not(testing::Contains("pass"))) << baseline;
  }
}

TEST_F(GateVerdict, AGateThatBreaksOffLeavesNoEarlierReports) {
  ASSERT_THAT(gate_with("", "", "untimed.json"), Exits(0));
  EXPECT_THAT(gate_with("exit_on_load", "", "untimed.json"), Not(Exits(0)));
  EXPECT_FALSE(std::filesystem::exists(path("assay-baseline.json")));
}

TEST_F(GateVerdict, ALooserBoundHidesNoGrowthOfTheError) {
  EXPECT_THAT(gate_with("", "error_ppm=20 terms=1000000", "untimed.json"), ExitsSaying(4, "the error grew"));
  EXPECT_THAT(gate_with("", "terms=1000000", "untimed.json"), Exits(0));
  EXPECT_THAT(gate_with("error_ppm=20 terms=1000000", "error_ppm=20 terms=10000", "untimed.json"), Exits(0));
}

TEST_F(GateVerdict, AChangedDefaultStillComparesLikeWithLike) {
  write(
      "tiles.json",
      R"({"timing": {"enabled": false}, "experiments": [{"op": "twice", "variants": "mine", "params": {"tile": [64, 128]}}]})");
  EXPECT_THAT(gate_with("tile=64", "tile=128", "tiles.json"), ExitsSaying(0, "2 checked only"));
  EXPECT_THAT(gate_with("tile=64", "tile=128"), ExitsSaying(6, "a default differs"));
}

TEST_F(GateVerdict, OtherInputsGetNoSpeedVerdict) {
  const auto compared_with = [this](const std::string& setting) {
    write("other.json",
          R"({"timing": {"mode": "hot", "max_samples": 5}, "experiments": [{"op": "twice", "variants": "mine", )" +
              setting + "}]}");
    EXPECT_THAT(run_with("", "other.json", {"--out", "second.json"}), Exits(0));
    return assay({"compare", "assay-report.json", "second.json"});
  };
  ASSERT_THAT(run_with("", "timed.json"), Exits(0));
  EXPECT_THAT(compared_with(R"("seed": 7)"), ExitsSaying(6, "the seed differs"));
  EXPECT_THAT(compared_with(R"("inputs": {"x": 0})"), ExitsSaying(6, "the input x differs"));
  EXPECT_THAT(compared_with(R"("tolerance": {"atol": 1})").out, HasSubstr("the tolerance differs"));
}

}  // namespace
}  // namespace assay::test
