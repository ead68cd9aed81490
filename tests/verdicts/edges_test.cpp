// Each kind of mistake that needs an edge case, and the case that finds it. docs/checks.md shows this table.

#include <fmt/format.h>

#include "tests/verdicts/verdicts.hpp"

namespace assay::test {
namespace {

const std::string forward_edges = edges + R"(, "passes": "forward")";

TEST_F(Verdicts, EdgeDataFindsItsMistakes) {
  expect_verdicts({
      {"row_softmax", "max_from_zero", forward_edges, {"data=negative_offset"}},
      {"row_softmax", "finite_sentinel", forward_edges, {"data=negative_offset"}},
      {"row_softmax", "masked_first_tile", forward_edges, {"data=masked"}},
      {"row_softmax", "masked_nan_zeroed", forward_edges, {"data=nans"}},
      {"row_norm", "one_pass", edges, {"data=offset"}},
      {"row_norm", "fixed_epsilon", edges, {"epsilon=0.037"}},
      {"row_pick", "short_index", edges, {"columns=200003"}},
      {"any_copy", "flush_to_zero", edges, {"data=subnormal"}},
      {"any_copy", "same_alignment", edges, {"misaligned=y"}},
      {"any_copy", "ignores_strides", edges, {"strided=x:strides=transposed"}},
      {"any_copy", "writes_gap", edges, {"strides=padded", "in the gaps of y"}},
  });
}

TEST_F(Verdicts, RightVariantsPassEveryEdge) {
  expect_verdicts({
      {"row_softmax", "right", forward_edges + R"(, "dtype": ["f32", "bf16"])"},
      {"row_pick", "right", edges},
      {"row_total", "right", edges},
      {"any_copy", "strided", edges},
      {"row_norm", "two_pass", R"("params": {"data": ["offset", "negative_offset"], "columns": [7, 300, 4096]})"},
      {"row_norm", "welford", R"("params": {"data": ["offset", "negative_offset"], "columns": [7, 300, 4096]})"},
  });
}

TEST_F(Verdicts, OrdinaryCasesFindTheirMistakes) {
  const std::string sampled =
      R"("passes": "forward", "reference_elements": 100, "params": {"rows": 4000, "columns": 16})";
  expect_verdicts({
      {"row_softmax", "chunk_seam", sampled, {"every_row", "y[1001,"}},
      {"row_softmax", "right", sampled},
      {"row_softmax", "truncating_store", R"("dtype": "bf16", "passes": "forward")", {"as if truncated"}},
      {"row_total", "reads_past_times_zero", "", {"y[0] is", "nan but"}},
      {"row_total", "reads_past_into_max", "", {"memory", "around the inputs"}},
      {"row_pick", "cached_indices", "", {"after_timing"}},
      {"any_copy", "keeps_addresses", "", {"other_addresses"}},
      {"any_copy", "through_float", R"("dtype": "f64")", {"full_precision"}},
      {"gelu", "tanh_form", R"("params": {"n": 2000000})", {"tolerance"}},
      {"gelu", "one_plus_erf", R"("params": {"n": 2000000})"},
  });
}

TEST_F(Verdicts, EdgesFindAGpusLimits) {
  REQUIRE_GPU();
  expect_verdicts({{"row_softmax", "right", forward_edges},
                   {"row_softmax", "rows_in_grid_y", forward_edges, {"rows=200003"}},
                   {"row_softmax", "row_in_shared", forward_edges, {"columns=200003"}},
                   {"row_softmax", "int_offset", forward_edges, {"rows=2082915"}},
                   {"row_softmax", "chunk_seam", forward_edges, {"every_row", "y[1001,"}},
                   {"any_copy", "strided", edges}},
                  "cuda");
}

TEST_F(Verdicts, AMaskedTargetBesideANanMayHaveAnInfiniteLoss) {
  if (!has_family("lm")) GTEST_SKIP() << "this build has no language-model layers";
  const char* experiment = R"({{"op": "softmax_cross_entropy", "variants": "cpu", "passes": "forward",
      "inputs": {{"logits": [["-inf", "nan", 1]], "targets": [{}]}}, "expect": {{"losses": ["inf"]}}}})";
  EXPECT_THAT(judge(fmt::format(fmt::runtime(experiment), 0)), Exits(0));
  EXPECT_THAT(judge(fmt::format(fmt::runtime(experiment), 2)), Exits(1));
}

TEST_F(Verdicts, EveryRowCountsAsChecked) {
  ASSERT_THAT(judge(R"({"op": "any_copy", "variants": "cpu_right", "reference_elements": 1, "params": {"rows": 99}})"),
              Exits(0));
  EXPECT_EQ(only_case().at("coverage"), Json({{"rows", 99}, {"rows_checked", 99}, {"reference_rows", 3}}));
}

TEST_F(Verdicts, AnEdgeTooLargeForTheDeviceIsAVisibleSkip) {
  EXPECT_THAT(judge(fmt::format(R"({{"op": "any_copy", "variants": "cpu_right", {}}})", edges)),
              ExitsSaying(0, "skipped for size"));
}

TEST_F(Verdicts, ALayoutThatAVariantDoesntDeclareIsAVisibleSkip) {
  EXPECT_THAT(judge(R"({"op": "any_copy", "variants": ["cpu_right", "cpu_strided"], "params": {"strides": "padded"}})"),
              ExitsSaying(3, "doesn't declare that it takes a padded x"));
  EXPECT_THAT(each(report(), "status"), ElementsAre("skipped", "pass"));
}

TEST_F(Verdicts, OneEdgeCaseFindsStaleScratchByItself) {
  EXPECT_THAT(judge(fmt::format(R"({{"op": "row_softmax", "variants": "cpu_stale_scratch", {}}})", forward_edges),
                    {"--device", "cpu", "--filter", "after_larger"}),
              Exits(1));
}

TEST_F(Verdicts, AReplayBringsTheEarlierCallsThatAFailureNeeds) {
  ASSERT_THAT(
      judge(
          R"({"op": "row_softmax", "variants": "cpu_stale_scratch", "passes": "forward", "params": {"columns": [50, 20]}})"),
      Exits(1));
  ASSERT_THAT(each(report(), "status"), ElementsAre("pass", "fail"));
  EXPECT_THAT(assay({"replay", "assay-report.json", each(report(), "id").at(1)}), ExitsSaying(1, "it passes alone"));
}

TEST_F(Verdicts, AVariantCantLeaveTheHarnessFlushingSubnormals) {
  ASSERT_THAT(
      judge(R"({"op": "any_copy", "variants": ["cpu_flush_to_zero", "cpu_right"], "inputs": {"x": [[1, 1e-39]]}},
                       {"name": "later", "op": "any_copy", "variants": "cpu_right", "inputs": {"x": [[1, 1e-39]]}})"),
      Exits(1));
  const Json cases = report().at("cases");
  EXPECT_THAT(each(report(), "status"), ElementsAre("fail", "pass", "pass"));
  EXPECT_EQ(cases.at(0).at("hashes"), cases.at(2).at("hashes"));
}

TEST_F(Verdicts, ATruthOfZerosWarnsOrWithADeclaredArithmeticCantBeJudged) {
  const char* experiment = R"({{"op": "gelu", "variants": "cpu_one_plus_erf", "inputs": {{"x": [0, 0]}}{}}})";
  EXPECT_THAT(judge(fmt::format(fmt::runtime(experiment), "")), ExitsSaying(0, "can't tell right from wrong"));
  EXPECT_THAT(judge(fmt::format(fmt::runtime(experiment), R"(, "compute": "f32")")), ExitsSaying(3, "can't judge"));
}

}  // namespace
}  // namespace assay::test
