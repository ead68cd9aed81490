#include "tests/verdicts/verdicts.hpp"

namespace assay::test {
namespace {

TEST_F(Verdicts, ASecondBackwardCallThatIsWrongFailsUnlessTheVariantSaysSo) {
  ASSERT_THAT(
      judge(R"({"op": "triple", "variants": ["cpu_scales_saved", "cpu_says_it_scales_saved"], "passes": "train"})"),
      ExitsSaying(1, "say .consumes_saved() on the variant"));
  EXPECT_THAT(checks_with(report().at("cases").at(0), "fail"), ElementsAre("second_backward"));
  EXPECT_THAT(each(report(), "status"), ElementsAre("fail", "pass"));
}

TEST_F(Verdicts, ReuseThatIsNotDeclaredNamesItsDeclaration) {
  const std::map<std::string, std::string> lacks{
      {"input_nothing", ".scratch({x})"},        {"input_consumes", ".scratch({x})"},
      {"upstream_nothing", ".consumes_saved()"}, {"upstream_scratch", ".consumes_saved()"},
      {"saved_nothing", ".consumes_saved()"},    {"output_nothing", ".consumes_saved()"}};
  for (const auto& [variant, declaration] : lacks) {
    EXPECT_THAT(judge(fmt::format(R"({{"op": "reusing_square", "variants": "{}", "passes": "train"}})", variant)),
                ExitsSaying(1, "say " + declaration + " on the variant"))
        << variant;
  }
}

TEST_F(Verdicts, DeclaredReusePassesAndIsUndoneBeforeEachTimedCall) {
  ASSERT_THAT(
      judge(
          R"({"op": "reusing_square", "passes": "train", "timing": {"enabled": true, "mode": "hot", "max_seconds": 0.01},
                        "variants": ["input_scratch", "upstream_consumes", "saved_consumes", "output_consumes"]})"),
      Exits(0));
  const Json cases = report().at("cases");
  for (const Json& record : cases) EXPECT_EQ(record.at("timing").at("calls_per_sample"), 1);
}

}  // namespace
}  // namespace assay::test
