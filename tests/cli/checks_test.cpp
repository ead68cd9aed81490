#include <fmt/format.h>

#include "tests/support/gpu.hpp"

namespace assay::test {
namespace {

using Checks = Sandbox;

TEST_F(Checks, AFailureNamesTheElementBothValuesTheBoundAndItsReplay) {
  const Outcome outcome = run(R"({"op": "cube", "variants": "cpu_one_wrong", "passes": "forward",
                                  "inputs": {"x": [1, 10, 3]}})");
  EXPECT_THAT(outcome, ExitsSaying(1, "assay replay assay-report.json cube:f32:n=3:forward:cpu_one_wrong"));
  const Json worst = only_case().at("checks").at(0).at("worst");
  EXPECT_EQ(worst.at("element"), "y[1]");
  EXPECT_NEAR(worst.at("got"), 1001, 1e-3);
  EXPECT_EQ(worst.at("want"), 1000);
  EXPECT_LT(worst.at("bound"), 1e-3);
}

TEST_F(Checks, ExpectedValuesBindTheReferenceToo) {
  const std::string experiment = R"({"op": "cube", "variants": "cpu_right", "inputs": {"x": [1, 2]}, "expect": )";
  EXPECT_THAT(run(experiment + R"({"y": [1, 8], "d_x": [3, 12]}})"), Exits(0));
  EXPECT_THAT(run(experiment + R"({"y": [1, 8.001]}, "passes": "forward"})"), ExitsSaying(1, "the reference's"));
  EXPECT_THAT(checks_with(only_case(), "fail"), ElementsAre("expected"));
  EXPECT_THAT(run(experiment + R"({"d_x": [3, 13]}})"), Exits(1));
  EXPECT_THAT(each(report(), "status"), ElementsAre("pass", "fail"));
}

TEST_F(Checks, NonFiniteValuesMatchByKind) {
  const std::string experiment = R"({"op": "cube", "variants": "cpu_right", "passes": "forward",
                                     "inputs": {"x": ["inf", "-inf", "nan", 2]}, "expect": {"y": )";
  EXPECT_THAT(run(experiment + R"(["inf", "-inf", "nan", 8]}})"), Exits(0));
  EXPECT_THAT(run(experiment + R"(["inf", "inf", "nan", 8]}})"), Exits(1));
  EXPECT_THAT(run(experiment + R"(["inf", "-inf", 0, 8]}})"), Exits(1));
}

TEST_F(Checks, AnOpWhoseBoundIsTooLooseFails) {
  EXPECT_THAT(run(R"({"op": "loose_bound"})"), Exits(1));
  EXPECT_THAT(checks_with(only_case(), "fail"), ElementsAre("sensitivity"));
}

TEST_F(Checks, AToleranceThatAcceptsZerosFailsAndAMerelyLooseOneWarns) {
  EXPECT_THAT(run(R"({"op": "wide_softmax", "variants": "cpu_zeros", "tolerance": {"atol": 0.01}})"), Exits(1));
  EXPECT_THAT(checks_with(only_case(), "fail"), ElementsAre("sensitivity"));
  EXPECT_THAT(run(R"({"op": "cube", "variants": "cpu_one_wrong", "passes": "forward", "tolerance": {"rtol": 0.01}})"),
              ExitsSaying(0, "warning: sensitivity"));
}

TEST_F(Checks, TheRnaLossMustAgreeWithItself) {
  EXPECT_THAT(run(R"({"op": "rna_loss_gathered", "params": {"max_labels": 0}, "passes": "train",
                      "variants": ["cpu_blanks_only", "cpu_recursions_disagree", "cpu_posteriors_leak"]})"),
              Exits(1));
  const Json cases = report().at("cases");
  EXPECT_EQ(cases.at(0).at("status"), "pass");
  EXPECT_THAT(checks_with(cases.at(1), "fail"), ElementsAre("forward_backward"));
  EXPECT_THAT(json_text(cases.at(2)), HasSubstr("posteriors sum to 1"));
}

TEST_F(Checks, AnUnwrittenIntegerIsFoundEvenWhereThePoisonIsRight) {
  EXPECT_THAT(run(R"({"op": "copy_ids", "variants": ["cpu", "cpu_skips_padding"]})"), Exits(1));
  EXPECT_THAT(each(report(), "status"), ElementsAre("pass", "fail"));
  EXPECT_THAT(checks_with(report().at("cases").at(1), "fail"), ElementsAre("memory"));
}

TEST_F(Checks, AReferenceGetsOnlyAnUnwidenedInputAsItIsStored) {
  EXPECT_THAT(run(R"({"op": "element_bytes", "variants": ["cpu_double_and_half"]})"), Exits(0));
  EXPECT_THAT(each(report(), "status"), ElementsAre("pass"));
}

TEST_F(Checks, ASampleOfRowsHoldsTheLastAndTheRestIsStillCheckedForPoison) {
  EXPECT_THAT(run(R"({"op": "cube", "params": {"n": 100001}, "reference_elements": 100, "passes": "forward",
                      "variants": ["cpu_right", "cpu_skips_last"]},
                     {"op": "cube", "params": {"n": 100031}, "reference_elements": 1, "passes": "forward",
                      "variants": "cpu_ragged_tail"})"),
              ExitsSaying(1, "31 of 100031 elements were never written"));
  const Json cases = report().at("cases");
  EXPECT_EQ(cases.at(0).at("status"), "pass");
  EXPECT_LE(cases.at(0).at("coverage").at("reference_rows"), 100);
  EXPECT_THAT(checks_with(cases.at(1), "fail"), ElementsAre("tolerance", "memory"));
}

TEST_F(Checks, KinksInOutTensorsAndOptionalInputsRaiseNoAlarm) {
  EXPECT_THAT(run(R"({"op": "hinge", "dtype": ["f32", "bf16"], "params": "edges", "edge_cases": 24},
                     {"op": "accumulate", "params": "edges", "edge_cases": 24},
                     {"op": "accumulate", "params": {"alpha": 2, "negate": true}, "timing": {"enabled": true},
                      "inputs": {"x": [1, 2], "y": [10, 20], "bias": 0.5}, "expect": {"y": [8.5, 16.5]}})"),
              Exits(0));
}

ON_EACH_DEVICE(Invariants);

TEST_P(Invariants, AskNothingOfAnOutputThatHasNoBound) {
  EXPECT_THAT(run_here(R"({"op": "rna_loss_gathered", "dtype": "f16", "passes": "train", "params": {"batch": 4,
                           "max_frames": 1031, "max_labels": 4, "data": "negative_offset"}})"),
              ExitsSaying(0, "d_log_probs was not compared"));
}

ON_EACH_DEVICE(Variants);

TEST_P(Variants, MayDeclineACaseWithAReason) {
  const std::string experiment =
      fmt::format(R"({{"op": "cube", "passes": "forward", "variants": "{}", "params": )", variant("even_only"));
  const Outcome outcome = run_here(experiment + R"({"n": [2, 3]}})");
  EXPECT_THAT(outcome, ExitsSaying(0, "n is odd"));
  EXPECT_THAT(each(report(), "status"), ElementsAre("pass", "skipped"));
  EXPECT_THAT(outcome.out, Not(HasSubstr("chatter")));
  EXPECT_THAT(run_here(experiment + R"({"n": 3}})"), ExitsSaying(3, "nothing was checked"));
}

}  // namespace
}  // namespace assay::test
