// The formula of docs/bounds.md, worked by hand.

#include "harness/bounds/bound.hpp"

#include "harness/bounds/rounding_tasks.hpp"

#include "tests/support/sandbox.hpp"

namespace assay::test {
namespace {

HostTensor doubles(const std::vector<double>& values, const Shape& shape) {
  HostTensor tensor(DType::f64, shape);
  std::ranges::copy(values, tensor.data<double>());
  return tensor;
}

std::vector<double> bounds(DType type, std::int64_t terms, Scale scale, const HostTensor& truth,
                           const OwnedTensor& magnitude = {}) {
  TensorSpec output;
  output.type = type;
  output.shape = truth.shape();
  output.scale = scale;
  const PoolSizes magnitudes = scale == Scale::row ? row_sizes(truth, {}) : PoolSizes{magnitude};
  const Bound bound(output, magnitudes,
                    {.growth = sum_growth(rounding_of(type).sum_roundoff, terms), .is_exact = scale == Scale::exact});
  const HostTensor all = changed(truth, [&](double value, std::int64_t i) { return bound.at(i, value); });
  return {all.data<double>(), all.data<double>() + all.size()};
}

double bound_of(DType type, std::int64_t terms, double truth, double magnitude = 0) {
  return bounds(type, terms, Scale::element, doubles({truth}, {1}), doubles({magnitude}, {1})).at(0);
}

TEST(DefaultBound, IsOneUlpPlusEightRoundingsForEachRootOfATerm) {
  EXPECT_DOUBLE_EQ(bound_of(DType::f32, 1, 1), 0x1p-23 + 8 * 0x1p-24);
  EXPECT_DOUBLE_EQ(bound_of(DType::f32, 1024, -4), 4 * (0x1p-23 + 8 * 32 * 0x1p-24));
  EXPECT_DOUBLE_EQ(bound_of(DType::f64, 16, 1), 0x1p-52 + 8 * 4 * 0x1p-53);
}

TEST(DefaultBound, HalfTypesAreSummedInFloat) {
  EXPECT_DOUBLE_EQ(bound_of(DType::bf16, 64, 2), 2 * (0x1p-7 + 8 * 8 * 0x1p-24));
  EXPECT_DOUBLE_EQ(bound_of(DType::f16, 64, 2), 0x1p-24 + 2 * (0x1p-10 + 8 * 8 * 0x1p-24));
}

TEST(DefaultBound, ASumThatCancelsIsHeldToTheSizeOfItsTerms) {
  EXPECT_DOUBLE_EQ(bound_of(DType::f32, 4, 1, 1000), 0x1p-23 + 1000 * 8 * 2 * 0x1p-24);
}

TEST(DefaultBound, StaysBelowAThousandthInSumsOfAnyLength) {
  EXPECT_DOUBLE_EQ(bound_of(DType::f32, 1'000'000'000'000, 1), 0x1p-23 + 0x1p-11);
}

TEST(DefaultBound, AZeroOrInfiniteTruthLeavesOnlyUnderflow) {
  EXPECT_EQ(bound_of(DType::f32, 1, 0), 0x1p-126);
  EXPECT_EQ(bound_of(DType::f32, 1, INFINITY), 0x1p-126);
}

TEST(DefaultBound, ARowSharesItsRootMeanSquare) {
  const std::vector<double> found = bounds(DType::f32, 1, Scale::row, doubles({1, 7, 0, 0}, {2, 2}));
  EXPECT_DOUBLE_EQ(found[0], 0x1p-23 + 5 * 8 * 0x1p-24);
  EXPECT_DOUBLE_EQ(found[1], 7 * (0x1p-23 + 8 * 0x1p-24));
  EXPECT_EQ(found[2], 0x1p-126);
}

TEST(DefaultBound, AnExactOutputHasNone) {
  EXPECT_THAT(bounds(DType::f32, 9, Scale::exact, doubles({1, 2}, {2})), ElementsAre(0, 0));
}

TEST(Bound, AToleranceReplacesTheDefault) {
  EXPECT_EQ(Bound({}, {}, {}, Tolerance{.rtol = 0.25, .atol = 1}).at(0, -8), 3);
}

TEST(Bound, ShortRowsArePooled) {
  const OwnedTensor values = doubles({1, 7, 0, 0, 10}, {5, 1});
  const PoolSizes rows = pool_sizes(values, {}, 2, Peak::full);
  const OfPool sizes{rows.sizes, rows.pool};
  EXPECT_EQ(sizes[0], 5);
  EXPECT_EQ(sizes[3], 0);
  EXPECT_DOUBLE_EQ(sizes[4], std::sqrt(50));
}

TEST(Bound, ACappedPeakDoesNotSpeakForALongRow) {
  const auto size_of = [](std::int64_t length, double largest, Peak peak) {
    std::vector<double> row(length, 1);
    row[7] = largest;
    return pool_sizes(doubles(row, {length}), {}, 1, peak).sizes.at(0);
  };
  EXPECT_NEAR(size_of(65536, 1e9, Peak::capped), 1, 0.01);
  EXPECT_DOUBLE_EQ(size_of(65536, 1e12, Peak::full), 1e12 / 256);
  EXPECT_EQ(size_of(65536, 30, Peak::capped), size_of(65536, 30, Peak::full));
  EXPECT_EQ(size_of(1024, 1e9, Peak::capped), size_of(1024, 1e9, Peak::full));
}

}  // namespace
}  // namespace assay::test
