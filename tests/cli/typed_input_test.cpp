// Configs and files as people write them.

#include "harness/data/stored_tensor.hpp"
#include "tests/support/sandbox.hpp"

namespace assay::test {
namespace {

class TypedInput : public Sandbox {
 protected:
  void SetUp() override {
    if (!has_family("lm") || !has_family("minhash")) GTEST_SKIP() << "this build lacks a family";
  }

  [[nodiscard]] Words ids(const std::string& experiment) const {
    EXPECT_THAT(run(experiment), Exits(0)) << experiment;
    return each(report(), "id");
  }
};

TEST_F(TypedInput, AListOfParamsIsNotMultipliedOut) {
  EXPECT_EQ(ids(R"({"op": "matmul", "params": [{"shape": "2x3", "n": 4}, {"shape": "5x6", "n": [7, 8]}]})"),
            ids(R"({"op": "matmul", "params": {"shape": "2x3", "n": 4}},
                   {"op": "matmul", "params": {"shape": "5x6", "n": [7, 8]}})"));
  EXPECT_THAT(run(R"({"op": "copy", "params": []})"), Exits(2));
  EXPECT_THAT(run(R"({"op": "copy", "params": [3]})"), Exits(2));
}

TEST_F(TypedInput, AShapeMayBeANumberAndAnAmbiguousListIsExplained) {
  EXPECT_EQ(ids(R"({"op": "copy", "params": {"shape": 4096}})"), ids(R"({"op": "copy", "params": {"shape": "4096"}})"));
  EXPECT_THAT(run(R"({"op": "copy", "params": {"shape": [8, 1024]}})"), ExitsSaying(2, "\"8x1024\""));
}

TEST_F(TypedInput, TheUsualSpellingsOfTypesGiveTheSameCases) {
  const Words plain = ids(R"({"op": "copy", "dtype": ["bf16", "f16", "f32"]})");
  EXPECT_EQ(ids(R"({"op": "copy", "dtype": ["bfloat16", "fp16", "float32"]})"), plain);
  EXPECT_EQ(ids(R"({"op": "copy", "dtype": ["BF16", "half", "torch.float32"]})"), plain);
}

TEST_F(TypedInput, ATrailingCommaIsHarmless) {
  EXPECT_EQ(ids(R"({"op": "copy", "name": "a,]", "dtype": ["f32",], },)"), ids(R"({"op": "copy", "name": "a,]"})"));
}

TEST_F(TypedInput, OneWeightSettlesTheSizesThatItHolds) {
  write("W.NPY", npy_header(DType::f32, {6, 6}) + std::string(144, 0));
  EXPECT_THAT(run(R"({"op": "linear", "inputs": {"weight": "W.NPY"}})"), Exits(0));
}

TEST_F(TypedInput, NumpysTwoByteVoidIsReadAsBfloat16) {
  std::string header = npy_header(DType::f16, {2});
  write("x.npy", header.replace(header.find("<f2"), 3, "<V2") + "\xC0\x3F\x20\xC0");
  EXPECT_THAT(run(R"({"op": "copy", "dtype": "bf16", "inputs": {"x": "x.npy"}, "expect": {"y": [1.5, -2.5]}})"),
              Exits(0));
}

TEST_F(TypedInput, ARepeatedColumnIsSummedAsSciPyDoes) {
  const auto hashes_of = [this](const std::string& matrix) {
    std::filesystem::remove_all(path("dump"));
    EXPECT_THAT(
        run(R"({"op": "weighted_minhash_seeded", "inputs": {)" + matrix + "}}", {"--device", "cpu", "--dump", "dump"}),
        Exits(0));
    return read(Path("dump") / only_case().at("dump") / "hashes.npy");
  };
  EXPECT_EQ(hashes_of(R"("weights": [1, 1, 2, 1, 3], "cols": [7, 7, 3, 7, 7], "row_ptr": [0, 1, 5])"),
            hashes_of(R"("weights": [1, 5, 2], "cols": [7, 7, 3], "row_ptr": [0, 1, 3])"));
  EXPECT_THAT(
      run(R"({"op": "weighted_minhash_seeded", "inputs": {"weights": [3e38, 3e38], "cols": [1, 1], "row_ptr": [0, 2]}})"),
      ExitsSaying(2, "row 0"));
}

TEST_F(TypedInput, AnExpectedGradientThatNoPassGivesIsNoPass) {
  EXPECT_THAT(run(R"({"op": "relu", "passes": "forward", "inputs": {"x": [1, 2]}, "expect": {"d_x": [9, 9]}})"),
              ExitsSaying(3, "expects d_x"));
  EXPECT_EQ(only_case().at("status"), "cant_judge");
}

TEST_F(TypedInput, ANameThatCMakeReservesIsRefusedBeforeAnythingIsWritten) {
  for (const char* name : {"test", "all", "install"}) {
    EXPECT_THAT(assay({"new", name}), ExitsSaying(2, "CMake"));
    EXPECT_FALSE(std::filesystem::exists(path(name)));
  }
}

}  // namespace
}  // namespace assay::test
