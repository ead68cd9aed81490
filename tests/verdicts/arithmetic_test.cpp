// Kernels in low precision: right ones pass once their arithmetic is named, and wrong ones still fail.

#include "tests/verdicts/verdicts.hpp"

namespace assay::test {
namespace {

class TensorCores : public Verdicts {
 protected:
  TensorCores() : Verdicts("tensor_cores") {}
};

TEST_F(TensorCores, ImitatedAttention) {
  const std::string bf16 = R"("compute": "bf16", "passes": "train", "params": {"heads": 2})";
  expect_verdicts({
      {"attention", "flash", bf16},
      {"attention", "flash",
       R"("compute": "bf16", "params": {"heads": 2, "queries": [1, 33], "keys": [1, 2, 40], "dim": [1, 16], "data": ["plain", "wide", "tiny", "offset"]}, "is_edge_case": true)"},
      {"attention", "flash", R"("passes": "forward")", {R"(say "compute": "bf16")"}},
      {"attention", "mask_off_by_one", bf16, {"tolerance"}},
      {"attention", "missing_rescale", bf16, {"tolerance"}},
      {"attention", "truncating_store", bf16, {"as if truncated"}},
      {"attention", "no_softmax_term", bf16, {"gradient"}},
      {"attention", "two_percent", bf16, {"times the truth"}},
      {"attention",
       "stretched_scores",
       R"("compute": "bf16", "passes": "forward", "params": {"heads": 2})",
       {"came back"}},
  });
}

TEST_F(TensorCores, ImitatedProducts) {
  const std::string tf32 = R"("compute": "tf32")";
  const std::string bf16 = R"("dtype": "bf16", "compute": "bf16")";
  const std::string deep = bf16 + R"(, "params": {"m": 16, "n": 16, "k": 65536, "f32_result": true})";
  const std::string fp8 = R"("compute": "fp8")";
  expect_verdicts({
      {"product", "cublas", tf32},
      {"product", "cublas", "", {R"(say "compute": "tf32")"}},
      {"product", "bf16_operands", tf32, {R"(say "compute": "bf16")"}},
      {"product", "dropped_k_tail", tf32, {"tolerance"}},
      {"product", "cublas", bf16},
      {"product", "truncating_store", bf16, {"as if truncated"}},
      {"product", "bf16_sums", bf16, {"tolerance"}},
      {"product", "cublas", deep},
      {"product", "dropped_k_tail", deep, {"tolerance"}},
      {"product", "f16_sums", bf16 + R"(, "params": {"f32_result": true})", {R"(say "accumulate": "f16")"}},
      {"product", "f16_sums", bf16 + R"(, "params": {"f32_result": true}, "accumulate": "f16")"},
      {"scaled_product", "cublas", fp8},
      {"scaled_product", "dropped_k_tail", fp8, {"tolerance"}},
      {"scaled_product", "wrong_scale_block", fp8, {"tolerance"}},
      {"scaled_product", "truncating_store", fp8, {"as if truncated"}},
  });
}

TEST_F(TensorCores, RealKernels) {
  REQUIRE_GPU();
  const std::string attention = R"("compute": "bf16", "passes": "train", "params": {"queries": 300, "keys": 300})";
  const std::string sizes = R"("params": {"m": 256, "n": 256, "k": 4096})";
  const std::string bf16 = R"("dtype": "bf16", )";
  const std::string deep = bf16 + R"("params": {"m": 256, "n": 256, "k": 65536, "f32_result": true})";
  expect_verdicts({{"attention", "flash", attention},
                   {"attention", "flash", R"("compute": "bf16", "params": "edges")"},
                   {"attention", "mask_off_by_one", attention, {"tolerance"}},
                   {"attention", "missing_rescale", attention, {"tolerance"}},
                   {"attention", "truncating_store", attention, {"tolerance", "as if truncated"}},
                   {"attention", "truncating_gradient", attention, {"gradient", "as if truncated"}},
                   {"product", "cublas", sizes},
                   {"product", "cublas", bf16 + sizes},
                   {"product", "cublas", deep},
                   {"product", "dropped_k_tail", sizes, {"tolerance"}},
                   {"product", "dropped_k_tail", deep, {"tolerance"}},
                   {"product", "truncating_store", bf16 + sizes, {"as if truncated"}},
                   {"scaled_product", "cublas", sizes},
                   {"scaled_product", "dropped_k_tail", sizes, {"tolerance"}},
                   {"scaled_product", "wrong_scale_block", sizes, {"tolerance"}},
                   {"scaled_product", "truncating_store", sizes, {"as if truncated"}}},
                  "cuda");
}

TEST_F(TensorCores, ABoundThatAcceptsZerosCantJudge) {
  const std::string experiment =
      R"({"op": "product", "variants": "cpu_cublas", "compute": "bf16", "accumulate": "bf16", "params": {"m": 4, "n": 4, "k": 65536}})";
  ASSERT_THAT(judge(experiment), ExitsSaying(3, "1 can't be judged"));
  EXPECT_EQ(only_case().at("status"), "cant_judge");
  EXPECT_THAT(assay({"compare", "assay-report.json", "assay-report.json"}), ExitsSaying(3, "can't judge"));
}

TEST_F(TensorCores, ComputeIsSetForEachVariantAndShown) {
  ASSERT_THAT(
      judge(
          R"({"op": "product", "variants": ["cpu_cublas", "cpu_bf16_operands"], "compute": {"*": "TF32", "cpu_bf16_operands": "bfloat16"}})"),
      ExitsSaying(0, "pass    tf32"));
  EXPECT_THAT(each(report(), "compute"), ElementsAre("tf32", "bf16"));
  EXPECT_THAT(assay({"replay", "assay-report.json", each(report(), "id").at(1)}), Exits(0));
  EXPECT_THAT(judge(R"({"op": "product", "compute": {"cpu_cubls": "tf32"}})"), ExitsSaying(2, "cpu_cublas"));
  EXPECT_THAT(judge(R"({"op": "product", "compute": "int8"})"), ExitsSaying(2, "unknown arithmetic"));
}

TEST_F(TensorCores, AToleranceForOneOutputLeavesTheOthersStrict) {
  const std::string start =
      R"({"op": "attention", "variants": "cpu_flash", "passes": "train", "params": {"heads": 1}, "tolerance": )";
  ASSERT_THAT(judge(start + R"({"o": {"atol": 0.05}}})"), Exits(1));
  EXPECT_THAT(checks_with(only_case(), "pass"), testing::Contains("tolerance"));
  EXPECT_THAT(checks_with(only_case(), "fail"), testing::Contains("gradient"));
  EXPECT_THAT(judge(start + R"({"atol": 0.1, "o": {"atol": 0.05}}})"), Exits(0));
  EXPECT_THAT(judge(start + R"({"out": {"atol": 0.05}}})"), ExitsSaying(2, "unknown floating-point output"));
}

TEST_F(Verdicts, OtherRoundingsThatAnArithmeticExplains) {
  const std::string train = R"("dtype": "bf16", "passes": "train")";
  expect_verdicts({
      {"row_softmax", "right", train + R"(, "compute": "bf16", )" + edges},
      {"gelu", "one_plus_erf", R"("params": {"by_element": true})", {R"(say "compute": "f32")"}},
      {"gelu", "one_plus_erf", R"("params": {"by_element": true}, "compute": "f32")"},
      {"gelu", "tanh_form", R"("compute": "f32")", {"tolerance"}},
      {"quantise", "through_f16", R"("dtype": "i8")", {R"(say "compute": "tf32")"}},
      {"quantise", "through_f16", R"("dtype": "i8", "compute": "f16")"},
      {"quantise", "truncating", R"("dtype": "i8", "compute": "f16")", {"tolerance"}},
      {"quantise", "right", R"("dtype": ["e4m3", "e5m2", "e2m1"], "params": {"data": ["plain", "wide"]})"},
      {"quantise", "truncating", R"("dtype": "e4m3")", {"as if truncated"}},
  });
}

}  // namespace
}  // namespace assay::test
