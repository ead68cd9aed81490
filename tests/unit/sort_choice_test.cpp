// What must hold of the generated choice among the sorting kernels, whatever was measured.

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "kernels/select/choice_tree.hpp"

namespace assay::test {
namespace {

using kernels::SortMethod;
namespace choice = kernels::choice;

SortMethod chosen_for(std::int64_t lines, int length, int k, double gb_s_per_sm) {
  const choice::Lines features(kernels::FloatType::f32, lines, length, k, false, 132, gb_s_per_sm);
  for (const SortMethod method : preferences_for(features, choice::tree)) {
    if (objection_to(method, length, k) == nullptr) return method;
  }
  return SortMethod::automatic;
}

/// Returns the node after the subtree.
int expect_well_formed(int number) {
  const choice::Node& node = choice::tree[number];
  if (node.feature == nullptr) {
    EXPECT_THAT(node.preferences, testing::Contains(SortMethod::block_sort)) << "node " << number;
    return number + 1;
  }
  EXPECT_EQ(expect_well_formed(number + 1), node.above) << "node " << number;
  return expect_well_formed(node.above);
}

TEST(SortChoice, EveryNodeIsReachedAndEveryLeafHasAMethodForAnyLines) {
  EXPECT_EQ(expect_well_formed(0), std::ssize(choice::tree));
}

TEST(SortChoice, ALimitBelongsToTheSideBelowIt) {
  constexpr std::array small{choice::up_to(&choice::Lines::length, 80, 2), choice::prefer(SortMethod::counting),
                             choice::prefer(SortMethod::warp_sort)};
  const auto first_for = [&](int length) {
    return preferences_for({kernels::FloatType::f16, 1, length, 1, false, 1, 1}, small.data()).front();
  };
  EXPECT_EQ(first_for(80), SortMethod::counting);
  EXPECT_EQ(first_for(81), SortMethod::warp_sort);
}

// The tree is fitted up to a size. Beyond it, a wrong turn would cost a hundredfold.
TEST(SortChoice, NoSizeGetsAKernelThatIsMadeForTheOpposite) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): a test must repeat.
  const auto between = [&](double least, double most) {
    return static_cast<int>(least * std::pow(most / least, std::uniform_real_distribution<>()(random)));
  };
  for (int round = 0; round < 10'000; ++round) {
    const double bandwidth = between(5, 60);
    const int short_length = between(1, 256);
    const int long_length = between(1 << 22, INT32_MAX);
    EXPECT_THAT(chosen_for(between(1 << 14, 1 << 26), short_length, between(1, short_length), bandwidth),
                testing::AnyOf(SortMethod::counting, SortMethod::network, SortMethod::warp_sort, SortMethod::queue));
    EXPECT_NE(chosen_for(between(1000, 1 << 20), between(4096, 1 << 24), between(1, 4096), bandwidth),
              SortMethod::onesweep);
    EXPECT_THAT(chosen_for(between(1, 64), long_length, between(1, long_length / 1000.0), bandwidth),
                testing::Not(testing::AnyOf(SortMethod::block_sort, SortMethod::onesweep, SortMethod::cub)));
  }
}

}  // namespace
}  // namespace assay::test
