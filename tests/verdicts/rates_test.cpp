#include "tests/verdicts/verdicts.hpp"

namespace assay::test {
namespace {

const std::string timed = R"("timing": {"enabled": true, "max_seconds": 0.01, "min_samples": 12}})";

TEST_F(Verdicts, WorkSeesEveryTensorsSizeAndTheRatesAreShown) {
  ASSERT_THAT(judge(R"({"op": "any_copy", "dtype": "e2m1", "variants": "cpu_right", )" + timed),
              ExitsSaying(0, "GB/s TFLOP/s"));
  EXPECT_EQ(only_case().at("timing").at("bytes"), 12 * 40);
  EXPECT_EQ(only_case().at("timing").at("unit"), "fp8");
  EXPECT_THAT(assay({"export", "assay-report.json", "--format", "markdown"}), ExitsSaying(0, "| GB/s | TFLOP/s |"));
}

TEST_F(Verdicts, AWrongVariantIsTimedOnRequestButNeverRanked) {
  const std::string experiment = R"({"op": "gelu", "variants": "cpu_tanh_form", )" + timed;
  ASSERT_THAT(judge(experiment), Exits(1));
  EXPECT_FALSE(only_case().contains("failed_timing"));
  ASSERT_THAT(judge(experiment, {"--device", "cpu", "--time-failures"}), ExitsSaying(1, "a variant that failed"));
  EXPECT_GT(only_case().at("failed_timing").at("median_ns"), 0);
  EXPECT_FALSE(only_case().contains("timing"));
  EXPECT_THAT(assay({"compare", "assay-report.json", "assay-report.json"}), ExitsSaying(1, "1 wrong"));
}

TEST_F(Verdicts, SlowSamplesAreNamedAlsoInAComparison) {
  ASSERT_THAT(judge(R"({"op": "any_copy", "variants": "cpu_stalls", )" + timed), ExitsSaying(0, "samples were slow"));
  EXPECT_THAT(assay({"compare", "assay-report.json", "assay-report.json"}).out, HasSubstr("samples were slow"));
}

TEST_F(Verdicts, AGpuHasACeilingForEachTypeOfItsTensorCores) {
  REQUIRE_GPU();
  ASSERT_THAT(judge(R"({"op": "any_copy", "variants": "right", )" + timed, {"--device", "cuda"}), Exits(0));
  const Json environment = report().at("environment");
  if (environment.at("device").at("compute_capability") != "9.0") GTEST_SKIP() << "the types are Hopper's";
  for (const char* key : {"tf32_gop_s", "f16_gop_s", "bf16_gop_s", "fp8_gop_s", "int8_gop_s"})
    EXPECT_GT(environment.at("ceilings").value(key, 0.0), 0) << key;
}

}  // namespace
}  // namespace assay::test
