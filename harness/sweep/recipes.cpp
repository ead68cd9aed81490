#include "harness/sweep/recipes.hpp"

#include <algorithm>
#include <optional>
#include <set>

#include "assay/op.hpp"

namespace assay {
namespace {

class PairCover {
 public:
  PairCover(const std::vector<Factor>& factors, std::uint64_t key) : factors_(factors), random_(key) {
    for (std::size_t one = 0; one < factors.size(); ++one) {
      for (std::size_t level = 0; level < factors[one].levels.size(); ++level) add_pairs_of({one, level});
    }
  }

  [[nodiscard]] bool is_done() const { return missing_.empty(); }

  /// One with the first missing pair, which then counts as tried.
  std::optional<Recipe> next(const std::function<bool(const Recipe&)>& is_legal) {
    constexpr int attempts = 4;
    const Pair wanted = missing_.extract(missing_.begin()).value();
    for (int attempt = 0; attempt < attempts; ++attempt) {
      const Levels levels = around(wanted, attempt + 1 < attempts);
      Recipe recipe;
      for (const auto& [factor, level] : levels) {
        if (level > 0) recipe[factors_[factor].name] = factors_[factor].levels[level];
      }
      if (is_legal && !is_legal(recipe)) continue;
      for (const Choice one : levels) {
        for (const Choice other : levels) missing_.erase({one, other});
      }
      return recipe;
    }
    return std::nullopt;
  }

 private:
  using Choice = std::pair<std::size_t, std::size_t>;  ///< A factor and its level
  using Pair = std::pair<Choice, Choice>;
  using Levels = std::map<std::size_t, std::size_t>;

  void add_pairs_of(Choice choice) {
    if (factors_.size() == 1) missing_.insert({choice, choice});
    for (std::size_t other = choice.first + 1; other < factors_.size(); ++other) {
      for (std::size_t level = 0; level < factors_[other].levels.size(); ++level)
        missing_.insert({choice, {other, level}});
    }
  }

  /// The other factors are harmless, or take the levels that add the most pairs.
  Levels around(const Pair& pair, bool is_greedy) {
    Levels levels{pair.first, pair.second};
    for (std::size_t factor = 0; factor < factors_.size(); ++factor) {
      if (!levels.contains(factor)) levels.emplace(factor, is_greedy ? best_level(factor, levels) : 0);
    }
    return levels;
  }

  std::size_t best_level(std::size_t factor, const Levels& others) {
    const std::int64_t count = std::ssize(factors_[factor].levels);
    const std::int64_t first = random_.integer(0, count - 1);
    std::pair<std::ptrdiff_t, std::size_t> best{-1, 0};
    for (std::int64_t i = 0; i < count; ++i) {
      const Choice choice{factor, (first + i) % count};
      const auto gain = std::ranges::count_if(others, [&](const Choice other) {
        return missing_.contains({std::min(choice, other), std::max(choice, other)});
      });
      if (gain > best.first) best = {gain, choice.second};
    }
    return best.second;
  }

  const std::vector<Factor>& factors_;
  Random random_;
  std::set<Pair> missing_;
};

}  // namespace

std::vector<Recipe> covering_pairs(const std::vector<Factor>& factors, std::uint64_t key,
                                   const std::function<bool(const Recipe&)>& is_legal) {
  std::vector<Recipe> recipes;
  for (PairCover cover(factors, key); !cover.is_done();) {
    if (auto recipe = cover.next(is_legal)) recipes.push_back(std::move(*recipe));
  }
  return recipes;
}

std::vector<Recipe> short_sweep() {
  std::vector<Recipe> recipes{
      {{"extent", "ragged"}},
      {{"extent", "ragged"}, {"layout", "padded"}, {"upstream", "expanded"}},
      {{"extent", "ragged"}, {"layout", "transposed"}, {"upstream", "transposed"}},
      {{"extent", "ragged"}, {"form", "broadcast"}},
      {{"extent", "ragged"}, {"form", "spare rows"}},
  };
  for (const char* data :
       {"large", "others large", "steep", "small", "negative", "masked", "nans", "large integers", "dead"})
    recipes.push_back({{"extent", "ragged"}, {"data", data}});
  for (const char* extent : {"short", "single", "narrow", "long", "many", "many parts"})
    recipes.push_back({{"extent", extent}});
  recipes.push_back({{"extent", "long"}, {"data", "nans"}});
  recipes.push_back({{"extent", "longer"}, {"data", "masked"}});
  return recipes;
}

}  // namespace assay
