#include "assay/op.hpp"
#include "harness/data/host_tensor.hpp"
#include "harness/measure/statistics.hpp"
#include "tests/support/sandbox.hpp"

namespace assay::test {
namespace {

std::array<std::uint32_t, 4> words_of(RandomBits bits) { return {bits.a, bits.b, bits.c, bits.d}; }

TEST(Philox, MatchesRandom123sKnownAnswers) {
  EXPECT_THAT(words_of(philox(0, 0)), ElementsAre(0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8));
  EXPECT_THAT(words_of(philox(~std::uint64_t{0}, RandomBits{~0U, ~0U, ~0U, ~0U})),
              ElementsAre(0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd));
}

TEST(Generator, DrawsStandardNormalValues) {
  const HostTensor values(DType::f32, {200'000});
  generate(values, {}, 1);
  std::array<double, 5> moments{};
  for (std::int64_t i = 0; i < values.size(); ++i) {
    for (int power = 1; power <= 4; ++power) moments.at(power) += std::pow(values.at(i), power) / 200'000;
  }
  EXPECT_NEAR(moments[1], 0, 0.01);
  EXPECT_NEAR(moments[2], 1, 0.015);
  EXPECT_NEAR(moments[4], 3, 0.1);
}

TEST(HalfTypes, RoundToNearestWithTiesToEven) {
  const auto stored = [](DType type, double value) {
    const HostTensor tensor(type, {});
    tensor.set(0, value);
    return tensor.at(0);
  };
  EXPECT_EQ(stored(DType::f16, 2049), 2048);
  EXPECT_EQ(stored(DType::f16, 2051), 2052);
  EXPECT_EQ(stored(DType::f16, 2049.001), 2050);
  EXPECT_EQ(stored(DType::f16, 65520), INFINITY);
  EXPECT_EQ(stored(DType::f16, 0x1.8p-25), 0x1p-24);
  EXPECT_EQ(stored(DType::bf16, 257), 256);
  EXPECT_EQ(stored(DType::bf16, -259), -260);
}

TEST(Median, ItsIntervalHoldsTheTruthAtLeast95TimesIn100) {
  Random random(1);
  int held = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::vector<double> samples(10 + trial % 50);
    std::ranges::generate(samples, [&] { return std::exp(random.normal()); });
    const Median median = median_of(samples);
    held += static_cast<int>(median.low <= 1 && 1 <= median.high);
  }
  EXPECT_GE(held, 1900);
  EXPECT_LT(held, 1990);
}

}  // namespace
}  // namespace assay::test
