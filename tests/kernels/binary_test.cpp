#include "assay/kernels/binary.hpp"

#include "tests/kernels/on_stream.hpp"

namespace assay::test {
namespace {

using kernels::BinaryGemmArgs;

TEST(BinaryArguments, AreRefusedWithTheirCause) {
  EXPECT_THAT(binary_gemm(BinaryGemmArgs{.m = 1, .n = 1, .k = 33, .words = 1}, {}, nullptr).message(),
              HasSubstr("binary_gemm: k doesn't fit the packed width"));
  EXPECT_THAT(binary_gemm_sign(BinaryGemmArgs{.m = 1, .n = 1}, {}, nullptr).message(), HasSubstr("threshold is null"));
  EXPECT_THAT(xnor_matmul(kernels::XnorMatmulArgs{.n = -1}, {}, nullptr).message(), HasSubstr("n must be"));
  EXPECT_THAT(sign_pack(kernels::SignPackArgs{.axis = 2}, {}, nullptr).message(), HasSubstr("axis"));
  EXPECT_TRUE(binary_gemm(BinaryGemmArgs{.n = 5, .k = 32, .words = 1}, {}, nullptr).ok());
}

using BinaryConfigs = Sandbox;

TEST_F(BinaryConfigs, MismatchesAreRefusedByName) {
  EXPECT_THAT(run(R"({"op": "binary_gemm", "params": {"k": 33}, "inputs": {"a_bits": [[1]]}})"),
              ExitsSaying(2, "k doesn't fit the packed width"));
  EXPECT_THAT(run(R"({"op": "binary_gemm", "inputs": {"a_bits": [[1]], "b_bits": [[1, 2]]}})"),
              ExitsSaying(2, "the rows of b_bits have 2"));
  EXPECT_THAT(run(R"({"op": "binary_gemm", "params": {"k": 3}, "inputs": {"a_bits": [[7], [8]]}})"),
              ExitsSaying(2, "a_bits[1,0] is 8"));
  EXPECT_THAT(run(R"({"op": "xnor_matmul", "inputs": {"a": [[1, 2]], "b": [[1]]}})"),
              ExitsSaying(2, "b must be [k,n]"));
  EXPECT_THAT(run(R"({"op": "binary_gemm", "inputs": {"a_bits": [[1]], "b_bits": [[2]]}, "expect": {"c": [[28]]}})"),
              Exits(0));
}

using BinaryLibrary = OnStream;

TEST_F(BinaryLibrary, WeightsPackedOnceServeEveryPathWhichAllCountStrayPadding) {
  auto* weights = upload<std::uint32_t>({0, 0});
  must(sign_pack(
      kernels::SignPackArgs{
          .rows = 3, .columns = 2, .axis = 0, .x = upload<float>({1, -1, 1, -1, 1, 1}), .bits = weights},
      {}, context.stream()));
  using enum kernels::BinaryPath;
  for (const kernels::BinaryPath path : {automatic, wgmma, mma, cuda_cores}) {
    if (!binary_path_runs(path, 3)) continue;
    const BinaryGemmArgs args{.m = 2,
                              .n = 2,
                              .k = 3,
                              .words = 1,
                              .path = path,
                              .a_bits = upload<std::uint32_t>({0b111, 0b1111}),
                              .b_bits = weights,
                              .c = upload(std::vector<float>(4))};
    must(binary_gemm(args, scratch(binary_gemm_workspace_bytes(args)), context.stream()));
    EXPECT_THAT(download(args.c, 4), ElementsAre(3, -1, 1, -3));
  }
}

}  // namespace
}  // namespace assay::test
