#include "harness/tools/sanitizer.hpp"
#include "tests/support/gpu.hpp"

namespace assay::test {
namespace {

TEST(SanitizerLog, IsCleanOnlyIfItsSummarySaysSo) {
  EXPECT_FALSE(sanitizer_findings("========= COMPUTE-SANITIZER\n========= ERROR SUMMARY: 0 errors\n"));
  EXPECT_FALSE(sanitizer_findings("========= RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)\n"));
  EXPECT_EQ(sanitizer_findings("========= Invalid __global__ write\n=========   Saved host backtrace\n"
                               "=========   Host Frame: main\n=========\n========= ERROR SUMMARY: 10 errors\n"),
            "Invalid __global__ write\nERROR SUMMARY: 10 errors");
  EXPECT_TRUE(sanitizer_findings("========= COMPUTE-SANITIZER\n"));
}

TEST(SanitizerLog, ARaceInCublasIsAFindingThatNamesTheToolToUse) {
  const auto findings = [](const std::string& error) {
    return sanitizer_findings("========= " + error + "+0xb30\n========= SUMMARY: 1 error\n").value_or("");
  };
  EXPECT_THAT(findings("Error: Race reported between Read access at nvjet_sm90_tst"), HasSubstr("2026.1"));
  EXPECT_EQ(findings("Error: Race reported between Read access at total"),
            "Error: Race reported between Read access at total+0xb30\nSUMMARY: 1 error");
  EXPECT_EQ(findings("Invalid __global__ write at nvjet_sm90_tst"),
            "Invalid __global__ write at nvjet_sm90_tst+0xb30\nSUMMARY: 1 error");
}

TEST_F(OnGpu, SanitizerFindingsFailTheirOwnCases) {
  const auto statuses = [this](const std::string& tool, const std::string& experiment) {
    configure(experiment);
    EXPECT_THAT(assay({"sanitize", "config.json", "--tool", tool}), ExitsSaying(1, tool + ": "));
    return each(report(), "status");
  };
  EXPECT_THAT(statuses("memcheck", R"({"op": "cube", "passes": "forward", "variants": ["writes_past", "right"]})"),
              ElementsAre("fail", "pass"));
  EXPECT_THAT(statuses("racecheck", R"({"op": "total", "params": {"n": 999}, "variants": "shared_memory_race"})"),
              ElementsAre("fail"));
  EXPECT_THAT(assay({"replay", "assay-report.json", only_case().at("id")}), ExitsSaying(1, "racecheck: "));
  EXPECT_THAT(statuses("initcheck", R"({"op": "cube", "passes": "forward",
                                        "variants": ["needs_zeroed_workspace", "untracked_needs_zeroes"]})"),
              ElementsAre("fail", "pass"));
  EXPECT_THAT(checks_with(report().at("cases").at(1), "warn"), ElementsAre("initcheck"));
}

TEST_F(OnGpu, InitcheckPassesProductsThatCublasSplits) {
  if (!has_family("lm")) GTEST_SKIP() << "this build lacks the lm family";
  configure(
      R"({"op": "matmul", "params": {"shape": "64x4096", "n": 80}, "dtype": ["f32", "f16", "bf16"], "variants": "tuned"},
               {"op": "linear", "params": {"shape": "64x4096", "outputs": 80}, "dtype": ["f32", "f16", "bf16"], "variants": "tuned"})");
  EXPECT_THAT(assay({"sanitize", "config.json", "--tool", "initcheck"}), Exits(0));
}

// The results can be right though these go wrong.
TEST_F(OnGpu, AnUnwrittenOutputIsNotReadAndAClusterOfOneSendsNothing) {
  if (!has_family("lm")) GTEST_SKIP() << "this build lacks the lm family";
  configure(R"({"op": "linear", "params": {"shape": "13x8", "outputs": 3}, "variants": "tuned"},
               {"op": "softmax", "params": {"shape": "2x8193"}, "variants": "tuned"})");
  EXPECT_THAT(assay({"sanitize", "config.json", "--tool", "initcheck", "--tool", "memcheck"}), Exits(0));
}

}  // namespace
}  // namespace assay::test
