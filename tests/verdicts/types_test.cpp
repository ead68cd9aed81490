// FP8, FP4, int8, uint8 and bool: their values, files, dumps and generators.

#include <fmt/format.h>

#include "harness/data/stored_tensor.hpp"
#include "tests/verdicts/verdicts.hpp"

namespace assay::test {
namespace {

int code_of(DType type, double value) {
  const HostTensor tensor(type, {2});
  tensor.set(0, value);
  return *tensor.data<std::uint8_t>();
}

double value_of(DType type, int code) {
  auto byte = static_cast<std::uint8_t>(code);
  return Tensor(&byte, type, {1}).at(0);
}

TEST(SmallFloats, HaveTheValuesOfTheirSpecification) {
  EXPECT_EQ(value_of(DType::e4m3, 0x7E), 448);
  EXPECT_EQ(value_of(DType::e4m3, 0x81), -0x1p-9);
  EXPECT_TRUE(std::isnan(value_of(DType::e4m3, 0x7F)));
  EXPECT_EQ(value_of(DType::e5m2, 0x7B), 57344);
  EXPECT_EQ(value_of(DType::e5m2, 0xFC), -INFINITY);
  EXPECT_EQ(value_of(DType::e8m0, 127), 1);
  EXPECT_EQ(value_of(DType::e8m0, 0), 0x1p-127);
  for (int code = 0; const double value : {0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0})
    EXPECT_EQ(value_of(DType::e2m1, code++), value);
}

TEST(SmallFloats, EveryCodeComesBackAndTiesGoToEven) {
  for (const auto& [type, codes] :
       {std::pair{DType::e4m3, 256}, {DType::e5m2, 256}, {DType::e8m0, 256}, {DType::e2m1, 16}}) {
    for (int code = 0; code < codes; ++code) {
      const double value = value_of(type, code);
      EXPECT_TRUE(std::isnan(value) ? std::isnan(value_of(type, code_of(type, value))) : code_of(type, value) == code)
          << code;
    }
  }
  EXPECT_EQ(value_of(DType::e4m3, code_of(DType::e4m3, 17)), 16);
  EXPECT_EQ(value_of(DType::e4m3, code_of(DType::e4m3, 19)), 20);
  EXPECT_EQ(value_of(DType::e4m3, code_of(DType::e4m3, 1e6)), 448);
  EXPECT_EQ(value_of(DType::e2m1, code_of(DType::e2m1, -5)), -4);
}

TEST(SmallFloats, TheFirstOfTwoPackedElementsIsInTheLowBits) {
  const HostTensor tensor(DType::e2m1, {2});
  tensor.set(0, 0.5);
  tensor.set(1, -6);
  EXPECT_EQ(tensor.bytes(), 1U);
  EXPECT_EQ(*tensor.data<std::uint8_t>(), 0xF1);
}

const std::string all_types =
    R"("dtype": ["f32", "f64", "f16", "bf16", "int8", "uint8", "bool", "float8_e4m3fn", "e5m2", "e8m0", "fp4"])";

TEST_F(Verdicts, EveryTypeIsGeneratedCheckedAndDumped) {
  ASSERT_THAT(judge(R"({"op": "any_copy", "variants": "cpu_right", "reference_elements": 300, )" + all_types + "}",
                    {"--device", "cpu", "--dump", "dump"}),
              Exits(0));
  for (const Json cases = report().at("cases"); const Json& entry : cases) {
    const std::string config = "dump/" + entry.at("dump").get<std::string>() + "/config.json";
    ASSERT_THAT(assay({"run", config, "--device", "cpu", "--out", "again.json"}), Exits(0));
    EXPECT_EQ(report("again.json").at("cases").at(0).at("hashes"), entry.at("hashes")) << config;
  }
}

TEST_F(Verdicts, AGpuGeneratesTheSameBytesInEveryTypeAndStyle) {
  REQUIRE_GPU();
  ASSERT_THAT(
      judge(
          R"({"op": "any_copy", "variants": ["right", "cpu_right"], "reference_elements": 300, "params": {"data": ["wide", "offset", "negative_offset", "zeros", "nans", "subnormal"]}, )" +
              all_types + "}",
          {"--device", "cuda"}),
      Exits(0));
  const Json cases = report().at("cases");
  for (std::size_t i = 0; i < cases.size(); i += 2)
    EXPECT_EQ(cases[i].at("hashes"), cases[i + 1].at("hashes")) << cases[i].at("id");
}

TEST_F(Verdicts, FilesOfSmallFloatsAreReadOrNameTheAmbiguity) {
  const auto copy = [&](const std::string& type, const std::string& file) {
    return judge(fmt::format(
        R"({{"op": "any_copy", "variants": "cpu_right", "dtype": "{}", "inputs": {{"x": "{}"}}, "expect": {{"y": [[0.5, -6]]}}}})",
        type, file));
  };
  const std::string header =
      R"({"fp8": {"dtype": "F8_E4M3", "shape": [1, 2], "data_offsets": [0, 2]}, "fp4": {"dtype": "F4", "shape": [1, 2], "data_offsets": [2, 3]}})";
  write("x.safetensors", static_cast<char>(header.size()) + std::string(7, '\0') + header + "\x30\xCC\xF1");
  std::string npy = npy_header(DType::u8, {1, 2}) + "\x30\xCC";
  write("codes.npy", npy);
  write("ml_dtypes.npy", npy.replace(npy.find("u1"), 2, "V1"));
  EXPECT_THAT(copy("e4m3", "x.safetensors:fp8"), Exits(0));
  EXPECT_THAT(copy("f32", "x.safetensors:fp8"), Exits(0));
  EXPECT_THAT(copy("e2m1", "x.safetensors:fp4"), Exits(0));
  EXPECT_THAT(copy("e4m3", "ml_dtypes.npy"), Exits(0));
  EXPECT_THAT(copy("f32", "ml_dtypes.npy"), ExitsSaying(2, "bytes of an unnamed type"));
  EXPECT_THAT(copy("e4m3", "codes.npy"), ExitsSaying(2, "numbers or the codes of e4m3"));
  EXPECT_THAT(judge(R"({"op": "any_copy", "dtype": "e4m3", "inputs": {"x": [[500]]}})"),
              ExitsSaying(2, "e4m3 can't hold"));
  EXPECT_THAT(judge(R"({"op": "any_copy", "dtype": "bool", "inputs": {"x": [[2]]}})"),
              ExitsSaying(2, "bool can't hold"));
  EXPECT_THAT(judge(R"({"op": "any_copy", "dtype": "e2m1", "params": {"columns": 3}})"),
              ExitsSaying(2, "must be even"));
}

}  // namespace
}  // namespace assay::test
