#include "harness/sweep/recipes.hpp"

#include <gtest/gtest.h>

#include <set>

#include "harness/catalog/catalog.hpp"
#include "harness/sweep/edges.hpp"
#include "tests/support/sandbox.hpp"

namespace assay::test {
namespace {

using Pair = std::array<std::string, 2>;

std::vector<Factor> random_factors(Random& random) {
  std::vector<Factor> factors(random.integer(2, 6));
  for (char name = 'a'; Factor & factor : factors) {
    factor.name = name++;
    for (std::int64_t level = random.integer(1, 7); level > 0; --level)
      factor.levels.push_back(factor.name + std::to_string(factor.levels.size()));
  }
  return factors;
}

std::set<Pair> pairs_in(const std::vector<Recipe>& recipes, const std::vector<Factor>& factors) {
  std::set<Pair> pairs;
  for (const Recipe& recipe : recipes) {
    const auto level = [&](const Factor& each) {
      return recipe.contains(each.name) ? recipe.at(each.name) : each.levels[0];
    };
    for (auto one = factors.begin(); one != factors.end(); ++one) {
      for (auto other = one + 1; other != factors.end(); ++other) pairs.insert({level(*one), level(*other)});
    }
  }
  return pairs;
}

TEST(Recipes, CoverEveryPairInFewCases) {
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    Random random(seed);
    const std::vector<Factor> factors = random_factors(random);
    std::size_t pairs = 0;
    std::size_t least = 0;
    for (auto one = factors.begin(); one != factors.end(); ++one) {
      for (auto other = one + 1; other != factors.end(); ++other) {
        pairs += one->levels.size() * other->levels.size();
        least = std::max(least, one->levels.size() * other->levels.size());
      }
    }
    const std::vector<Recipe> recipes = covering_pairs(factors, seed);
    EXPECT_EQ(pairs_in(recipes, factors).size(), pairs) << seed;
    EXPECT_LE(recipes.size(), 2 * least) << seed;
  }
}

TEST(Recipes, LeaveOutOnlyThePairThatIsIllegal) {
  const std::vector<Factor> factors{{"a", {"a0", "a1", "a2"}}, {"b", {"b0", "b1"}}, {"c", {"c0", "c1", "c2"}}};
  const auto is_legal = [](Recipe recipe) { return recipe["a"] != "a1" || recipe["c"] != "c2"; };
  const std::set<Pair> pairs = pairs_in(covering_pairs(factors, 1, is_legal), factors);
  EXPECT_EQ(pairs.size(), 6 + 9 + 6 - 1);
  EXPECT_FALSE(pairs.contains({"a1", "c2"}));
}

bool sweep_has(const std::string& op, const std::function<bool(const Declaration&)>& is_wanted) {
  return std::ranges::any_of(edge_params(op, DType::f32, 0, 1, Giants::without), [&](const Params& params) {
    return is_wanted(*declare(op, {DType::f32, params, {}}));
  });
}

bool has(const Declaration& op, const char* param, const ParamValue& value) {
  return op.find_param(param)->value == value;
}

TEST(Recipes, AConfigsSweepPairsDataExtentsAndParameters) {
  if (!has_family("lm")) GTEST_SKIP() << "this build has no language-model layers";
  using namespace std::string_literals;
  EXPECT_TRUE(sweep_has("softmax", [](const Declaration& op) {
    return has(op, "data", "masked"s) && op.tensors.front().shape.back() > 1000;
  }));
  EXPECT_TRUE(sweep_has("topk", [](const Declaration& op) {
    return has(op, "data", "ties"s) && std::get<std::int64_t>(op.find_param("k")->value) > 1000;
  }));
  const auto unsorted = [](const Declaration& op) { return has(op, "sorted", false); };
  EXPECT_TRUE(sweep_has("topk", [&](const Declaration& op) { return unsorted(op) && has(op, "data", "nans"s); }));
  EXPECT_TRUE(
      sweep_has("topk", [&](const Declaration& op) { return unsorted(op) && op.tensors.front().bytes() == 0; }));
}

}  // namespace
}  // namespace assay::test
