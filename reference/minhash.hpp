#pragma once

// Ioffe's consistent weighted sampling.

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>

namespace assay::reference {

/// A row's entries, with the logarithms of their weights.
template <class Scalar>
struct WeightedRow {
  Eigen::Ref<const Eigen::Array<std::int32_t, 1, Eigen::Dynamic>> cols;
  Eigen::Ref<const Eigen::Array<Scalar, 1, Eigen::Dynamic>> ln_weights;
};

template <class Scalar>
struct MinHashDraw {
  Scalar r, ln_c, beta;

  [[nodiscard]] Scalar unfloored_t(Scalar ln_weight) const { return ln_weight / r + beta; }
  [[nodiscard]] Scalar ln_a(Scalar t) const { return ln_c - (t - beta) * r - r; }
};

struct MinHash {
  std::int32_t column = -1;
  std::int32_t t = 0;
};

/// All of a row's samples at once. `draw(column, sample)` gives an entry of the tables.
template <class Scalar, class Draws>
void minhash(const WeightedRow<Scalar>& row, Draws draw, std::span<MinHash> hashes) {
  using Samples = Eigen::Array<Scalar, Eigen::Dynamic, 1>;
  Samples least = Samples::Constant(hashes.size(), std::numeric_limits<Scalar>::infinity());
  std::ranges::fill(hashes, MinHash());
  for (Eigen::Index i = 0; i < row.cols.size(); ++i) {
    const std::int32_t column = row.cols[i];
    const Scalar ln_weight = row.ln_weights[i];
    for (Eigen::Index sample = 0; sample < least.size() && !std::isinf(ln_weight); ++sample) {
      const MinHashDraw<Scalar> drawn = draw(column, sample);
      const Scalar t = std::floor(drawn.unfloored_t(ln_weight));
      if (drawn.ln_a(t) > least[sample] || (drawn.ln_a(t) == least[sample] && column >= hashes[sample].column))
        continue;
      least[sample] = drawn.ln_a(t);
      hashes[sample] = {column, static_cast<std::int32_t>(t)};
    }
  }
}

/// Whether f32's roundings, in a floor or in the minimum, can lead to this hash. `draw(column)` is for its sample.
template <class Scalar, class Draws>
bool is_within_rounding(const WeightedRow<Scalar>& row, Draws draw, MinHash hash) {
  constexpr Scalar rounding = 0x1p-22;  // An ulp for the logarithm, and half of one for each step after it
  const auto t_slack = [](const MinHashDraw<Scalar>& drawn, Scalar ln_weight) {
    return rounding * (std::abs(ln_weight / drawn.r) + 1);
  };
  const auto ln_a_slack = [](const MinHashDraw<Scalar>& drawn, Scalar ln_weight) {
    return rounding * (std::abs(drawn.ln_c) + std::abs(ln_weight) + 2 * drawn.r);
  };
  const Scalar ln_weight =
      row.cols.size() == 0 ? -INFINITY : (row.cols == hash.column).select(row.ln_weights, -INFINITY).maxCoeff();
  if (std::isinf(ln_weight)) return false;
  const MinHashDraw<Scalar> own = draw(hash.column);
  if (std::abs(own.unfloored_t(ln_weight) - (hash.t + Scalar(0.5))) > 0.5 + t_slack(own, ln_weight)) return false;

  for (Eigen::Index i = 0; i < row.cols.size(); ++i) {
    if (row.cols[i] == hash.column || std::isinf(row.ln_weights[i])) continue;
    const MinHashDraw<Scalar> rival = draw(row.cols[i]);
    const Scalar at_its_worst =
        rival.ln_a(std::floor(rival.unfloored_t(row.ln_weights[i]) - t_slack(rival, row.ln_weights[i])));
    const bool exact_tie =
        rival.r == own.r && rival.ln_c == own.ln_c && rival.beta == own.beta && at_its_worst == own.ln_a(hash.t);
    if (exact_tie && row.cols[i] < hash.column) return false;
    if (at_its_worst + ln_a_slack(rival, row.ln_weights[i]) < own.ln_a(hash.t) - ln_a_slack(own, ln_weight))
      return false;
  }
  return true;
}

}  // namespace assay::reference
