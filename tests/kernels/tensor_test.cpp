// What only callers of the library see: leading dimensions, increments, exact bits, bad indices and refusals.

#include "assay/kernels/tensor.hpp"

#include <random>

#include <bit>
#include <numeric>

#include "tests/kernels/on_stream.hpp"

namespace assay::test {
namespace {

using Floats = std::vector<float>;
using Words32 = std::vector<std::uint32_t>;
using kernels::FloatType;

MATCHER_P(RefusesWith, text, "") {
  *result_listener << arg.message();
  return arg.code() == kernels::Status::Code::invalid_argument && arg.message().find(text) != std::string::npos;
}

TEST(TensorArguments, AreRefusedByName) {
  float any = 0;
  std::int32_t index = 0;
  EXPECT_THAT(reduce_sum({.shape = {2, 3}, .axis = 2, .x = &any, .y = &any}, kernels::Workspace(), nullptr),
              RefusesWith("reduce_sum: the axis"));
  EXPECT_THAT(reduce_sum({.shape = {2, -3}, .x = &any, .y = &any}, kernels::Workspace(), nullptr),
              RefusesWith("negative size"));
  EXPECT_THAT(reduce_sum({.shape = {1, 1, 1, 1, 1, 1, 1, 1, 1}}, kernels::Workspace(), nullptr),
              RefusesWith("more than 8 axes"));
  EXPECT_THAT(reduce_sum({.shape = {1 << 20}, .x = &any, .y = &any}, kernels::Workspace(), nullptr),
              RefusesWith("workspace"));
  EXPECT_THAT(
      topk({.shape = {2, 3}, .k = 4, .x = &any, .values = &any, .indices = &index}, kernels::Workspace(), nullptr),
      RefusesWith("topk: k is"));
  EXPECT_THAT(
      topk({.shape = {2, 3}, .k = -1, .x = &any, .values = &any, .indices = &index}, kernels::Workspace(), nullptr),
      RefusesWith("topk: k is"));
  EXPECT_THAT(kernels::sort({.shape = {2, 3}, .x = &any, .values = &any}, {}, nullptr), RefusesWith("indices is null"));
  EXPECT_THAT(kernels::split({.shape = {2, 3}, .parts = 2}, {}, nullptr), RefusesWith("split: parts must divide"));
  EXPECT_THAT(kernels::add({.count = 1, .a = &any, .c = &any}, {}, nullptr), RefusesWith("add: b is null"));
  EXPECT_THAT(kernels::scal({.count = 1, .x = &any, .inc_x = 0}, {}, nullptr), RefusesWith("inc_x"));
  EXPECT_THAT(kernels::gemv({.rows = 2, .cols = 3, .a = &any, .lda = 2, .x = &any, .y = &any}, {}, nullptr),
              RefusesWith("lda"));
  const kernels::ConcatPiece piece{&any, 2};
  EXPECT_THAT(kernels::concat({.shape = {3}, .pieces = &piece, .count = 1, .y = &any}, {}, nullptr),
              RefusesWith("don't add up"));
}

using TensorLibrary = OnStream;

TEST_F(TensorLibrary, MatricesTakeLeadingDimensionsAndVectorsIncrements) {
  float* a = upload(Floats{1, 2, NAN, 3, 4, NAN});
  const float* x = upload(Floats{10, NAN, 100});
  float* y = upload(Floats{1, -7, -7, 2});
  kernels::GemvArgs gemv{.rows = 2, .cols = 2, .beta = 1, .a = a, .lda = 3, .x = x, .inc_x = 2, .y = y, .inc_y = 3};
  must(kernels::gemv(gemv, scratch(gemv_workspace_bytes(gemv)), context.stream()));
  EXPECT_THAT(download(y, 4), ElementsAre(211, -7, -7, 432));
  gemv.transpose_a = true;
  gemv.beta = 0;
  must(kernels::gemv(gemv, scratch(gemv_workspace_bytes(gemv)), context.stream()));
  EXPECT_THAT(download(y, 4), ElementsAre(310, -7, -7, 420));

  float* c = upload(Floats{NAN, NAN, -7, -7, NAN, NAN});
  kernels::MatmulArgs matmul{{.m = 2, .n = 2, .k = 2, .transpose_b = true, .a = a, .c = c}, a, 3, 3, 4};
  const kernels::Workspace workspace = scratch(matmul_workspace_bytes(matmul));
  must(kernels::matmul(matmul, workspace, context));
  EXPECT_THAT(download(c, 6), ElementsAre(5, 11, -7, -7, 11, 25));
  must(kernels::ger({2, 2, 0.5F, x, 2, y, 3, c, 4}, {}, context.stream()));
  EXPECT_THAT(download(c, 6), ElementsAre(1555, 2111, -7, -7, 15511, 21025));
  matmul.k = 0;
  must(kernels::matmul(matmul, workspace, context));
  EXPECT_THAT(download(c, 6), ElementsAre(0, 0, -7, -7, 0, 0));
}

TEST_F(TensorLibrary, EverySortMethodKeepsTheBitsOfZerosAndNaNs) {
  using enum kernels::SortMethod;
  const Words32 bits{0x80000000, 0xFFC00123, 0, 0x7F800000, 0x7F800001, 0x80000001};
  const std::uint32_t* x = upload(bits);
  for (const auto method :
       {automatic, queue, radix_select, block_sort, cub, tournament, cluster, counting, network, warp_sort, onesweep}) {
    const kernels::SortArgs args{
        .shape = {6}, .method = method, .x = x, .values = upload(Words32(6)), .indices = upload(std::vector<int>(6))};
    must(kernels::sort(args, scratch(sort_workspace_bytes(args)), context.stream()));
    EXPECT_THAT(download(args.indices.narrow(), 6), ElementsAre(1, 4, 3, 0, 2, 5));
    EXPECT_THAT(download(static_cast<std::uint32_t*>(args.values), 6),
                ElementsAre(bits[1], bits[4], bits[3], bits[0], bits[2], bits[5]));
  }
}

// The choice among them is fitted to measurements, so it may give a method any shape that it takes.
TEST_F(TensorLibrary, EverySortMethodGivesWhatCubDoesOnEveryShapeThatItTakes) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): a test must repeat.
  const auto up_to = [&](double most) {
    return static_cast<std::int64_t>(std::pow(most + 1, std::uniform_real_distribution<>()(random)));
  };
  for (int round = 0; round < 300; ++round) {
    const std::int64_t length = up_to(round % 4 == 0 ? 100'000 : 3000);
    const std::int64_t outer = up_to(round % 4 == 0 ? 3 : 40);
    const std::int64_t inner = round % 3 == 0 ? up_to(6) : 1;
    const std::int64_t k = round % 5 == 0 ? length : up_to(static_cast<double>(length));
    Words32 bits(outer * length * inner);
    for (std::uint32_t& word : bits) word = random() & (round % 2 == 0 ? ~0U : 0xFC00FC00);  // Any floats, or many ties
    const std::size_t kept = outer * k * inner;
    kernels::SortArgs args{.type = static_cast<FloatType>(random() % 3),
                           .shape = {outer, length, inner},
                           .axis = 1,
                           .descending = random() % 2 == 0,
                           .k = k,
                           .x = upload(bits)};
    if (round % 7 == 0) args.payload = static_cast<const int*>(args.x);
    const auto results_of = [&](kernels::SortMethod method) {
      args.method = method;
      args.values = upload(Words32(kept));
      args.indices = upload(std::vector<int>(kept));
      must(kernels::sort(args, scratch(sort_workspace_bytes(args)), context.stream()));
      return std::pair(download(args.indices.narrow(), kept), download(static_cast<std::uint32_t*>(args.values), kept));
    };
    const auto wanted = results_of(kernels::SortMethod::cub);
    for (int number = 0; number <= static_cast<int>(kernels::last_sort_method); ++number) {
      const auto method = static_cast<kernels::SortMethod>(number);
      EXPECT_TRUE(objection_to(method, length, k) != nullptr || results_of(method) == wanted)
          << "method " << number << " on " << outer << "x" << length << "x" << inner << ", k " << k;
    }
  }
}

TEST_F(TensorLibrary, IndicesAndKeysOutOfRangeAreSkipped) {
  float* target = upload(Floats{0, 0, 0});
  must(kernels::copy_blocks({FloatType::f32, 4, 2, 3, 1, upload(Floats{5, 6}), upload(std::vector{1, 2, 0, 0}),
                             upload(std::vector{2, 0, 3, -1}), target},
                            {}, context.stream()));
  EXPECT_THAT(download(target, 3), ElementsAre(0, 0, 6));

  for (const bool transposed : {false, true}) {
    const kernels::SparseMatmulArgs args{
        {.m = 1, .n = 2, .k = 2, .transpose_b = transposed, .a = upload(Floats{1, 10}), .c = target},
        5,
        upload(std::vector<std::int64_t>{-1, 0, 3, 3, 4}),
        upload(Floats{NAN, 2, 3, 4, NAN})};
    must(kernels::sparse_matmul(args, scratch(sparse_matmul_workspace_bytes(args)), context.stream()));
    EXPECT_THAT(download(target, 2), ElementsAre(2, 70));
  }
}

TEST_F(TensorLibrary, PowerIsWithinFourUlpOverTheWholeRange) {
  Floats x{0, -0.0F, 1, -1, INFINITY, -INFINITY, NAN};
  for (std::uint64_t bits = 1; bits <= UINT32_MAX; bits += 20'011)
    x.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
  float* y = upload(x);
  for (const float p :
       {0.5F, -0.5F, 1.0F / 3, 1.7F, -1.0F, -2.0F, 3.0F, -3.0F, 3.99F, -4.0F, 7.0F, -31.7F, 32.0F, 40.0F}) {
    must(kernels::power({{FloatType::f32, std::ssize(x), upload(x), y}, p}, {}, context.stream()));
    const Floats got = download(y, x.size());
    for (std::size_t i = 0; i < x.size(); ++i) {
      const auto want = static_cast<float>(std::pow(double{x[i]}, double{p}));
      ASSERT_THAT(got[i], testing::NanSensitiveFloatEq(want)) << x[i] << " to the " << p;
    }
  }
}

TEST_F(TensorLibrary, APowersBitsDoNotDependOnItsNeighbours) {
  Floats alone;
  for (int i = -20'000; i < 20'000; ++i) alone.push_back(static_cast<float>(i) / 997);
  Floats among_nans = alone;
  for (std::size_t i = 1; i < alone.size(); i += 4) among_nans[i] = NAN;
  for (const float p : {1.5F, -0.5F, -3.0F, 4.0F}) {
    const auto powers = [&](const Floats& x) {
      float* y = upload(x);
      must(kernels::power({{FloatType::f32, std::ssize(x), upload(x), y}, p}, {}, context.stream()));
      return download(y, x.size());
    };
    const Floats want = powers(alone);
    const Floats got = powers(among_nans);
    for (std::size_t i = 0; i < alone.size(); i += 2)
      ASSERT_EQ(std::bit_cast<int>(got[i]), std::bit_cast<int>(want[i])) << alone[i] << " to the " << p;
  }
}

}  // namespace
}  // namespace assay::test
