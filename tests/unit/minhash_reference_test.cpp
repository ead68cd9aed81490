// The GPU's tables are held to these bit for bit, so what is shown here holds for them too.

#include "reference/minhash_tables.hpp"
#include "tests/support/sandbox.hpp"

namespace assay::test {
namespace {

std::array<float, 3> entry_of(std::uint64_t seed, std::uint32_t sample, std::uint32_t column) {
  const reference::MinHashDraw<float> draw = reference::philox_draw(seed, sample, column);
  return {draw.r, draw.ln_c, draw.beta};
}

TEST(PhiloxTables, NeverChange) {
  EXPECT_THAT(entry_of(0, 0, 0), ElementsAre(1.04591978F, -0.21239379F, 0.834187269F));
  EXPECT_THAT(entry_of(1, 5, 77), ElementsAre(1.64153302F, 0.432696342F, 0.071957171F));
  EXPECT_THAT(entry_of(0x0123456789ABCDEF, 65534, 2147483646), ElementsAre(2.61887932F, 1.40132892F, 0.86288774F));
}

/// Each table through its own distribution function must be uniform (Kolmogorov-Smirnov) and unrelated to the others.
void expect_stated_distributions(Eigen::ArrayX3d tables) {
  const auto gamma = [](const Eigen::ArrayXd& x) -> Eigen::ArrayXd { return 1 - (1 + x) * (-x).exp(); };
  const auto count = static_cast<double>(tables.rows());
  tables.col(0) = gamma(tables.col(0));
  tables.col(1) = gamma(tables.col(1).exp());
  for (int table = 0; table < 3; ++table) {
    const double correlation = 12 * ((tables.col(table) - 0.5) * (tables.col((table + 1) % 3) - 0.5)).mean();
    EXPECT_LT(std::abs(correlation), 3.29 / std::sqrt(count)) << table;
    Eigen::ArrayXd sorted = tables.col(table);
    std::sort(sorted.begin(), sorted.end());
    EXPECT_LT((sorted - Eigen::ArrayXd::LinSpaced(tables.rows(), 0, 1)).abs().maxCoeff(), 1.95 / std::sqrt(count))
        << table;
  }
}

TEST(MinHashTables, HaveTheStatedDistributions) {
  Eigen::ArrayX3d tables(100'000, 3);
  for (int i = 0; i < tables.rows(); ++i) std::ranges::copy(entry_of(7, i / 1000, i % 1000), tables.row(i).begin());
  expect_stated_distributions(tables);
  reference::datasketch_tables(7, tables.rows(), &tables(0, 0), &tables(0, 1), &tables(0, 2));
  expect_stated_distributions(tables);
}

TEST(NearTies, AreAdmittedOnlyWhereRoundingCanDecide) {
  const auto admitted = [](double rivals_ln_c, double beta, reference::MinHash hash) {
    const Eigen::Array<std::int32_t, 1, 3> cols{4, 2, 9};
    const Eigen::Array<double, 1, 3> ln_weights{0.5, 0.5, -std::numeric_limits<double>::infinity()};
    const auto draw = [=](int column) {
      return reference::MinHashDraw<double>{1, column == 2 ? rivals_ln_c : 1, beta};
    };
    return reference::is_within_rounding<double>({cols, ln_weights}, draw, hash);
  };
  EXPECT_TRUE(admitted(1 - 1e-7, 0.25, {4, 0}));
  EXPECT_FALSE(admitted(1 - 1e-5, 0.25, {4, 0}));
  EXPECT_FALSE(admitted(1, 0.25, {4, 0}));  // An exact tie belongs to the lower column
  EXPECT_TRUE(admitted(9, 0.5 - 1e-7, {4, 1}));
  EXPECT_FALSE(admitted(9, 0.5 - 1e-5, {4, 1}));
  for (const int column : {9, 3, -1}) EXPECT_FALSE(admitted(9, 0.25, {column, 0}));
}

}  // namespace
}  // namespace assay::test
