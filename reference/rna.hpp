#pragma once

// The Recurrent Neural Aligner loss or the RNN-T loss of one sample, by the forward and backward recursions in the log
// domain.

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

namespace assay::reference {

template <class Scalar>
struct RnaInputs {
  const Scalar* scores;        ///< [at least `frames`][positions][vocab]
  const std::int32_t* labels;  ///< Null for gathered scores, whose next label is symbol 1
  Eigen::Index frames;
  Eigen::Index label_count;
  Eigen::Index positions;
  Eigen::Index vocab;
  Eigen::Index blank;
  bool are_logits;
  bool labels_take_frames = true;  ///< False in RNN-T
};

template <class Scalar>
class RnaSample {
 public:
  using Index = Eigen::Index;
  using Table = Eigen::Array<Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Row = Eigen::Array<Scalar, 1, Eigen::Dynamic>;
  static constexpr Scalar log_zero = -std::numeric_limits<Scalar>::infinity();

  /// For each cell, the probability that the path leaves it by blank, and by the next label.
  struct Posteriors {
    Table blank, label;
    Scalar cost;
  };

  /// Reads only the scores that some complete path uses.
  explicit RnaSample(const RnaInputs<Scalar>& inputs)
      : in_(inputs), highs_(table(0)), log_sums_(table(0)), blank_(table(log_zero)), label_(table(log_zero)) {
    for_each_cell([this](Index t, Index u) {
      if (in_.are_logits) normalise(t, u);
      if (u >= lowest_after_blank(t)) blank_(t, u) = log_prob(t, u, in_.blank);
      if (u < in_.label_count) label_(t, u) = log_prob(t, u, label(u));
    });
  }

  [[nodiscard]] const RnaInputs<Scalar>& inputs() const { return in_; }
  [[nodiscard]] Index label(Index u) const { return in_.labels != nullptr ? in_.labels[u] : 1; }
  [[nodiscard]] Index offset(Index t, Index u) const { return (t * in_.positions + u) * in_.vocab; }

  [[nodiscard]] Scalar log_prob(Index t, Index u, Index symbol) const {
    return in_.scores[offset(t, u) + symbol] - highs_(t, u) - log_sums_(t, u);
  }

  /// The positions that a complete path can be at in frame t.
  [[nodiscard]] Index lowest(Index t) const {
    return in_.labels_take_frames ? std::max<Index>(0, t - (in_.frames - in_.label_count)) : 0;
  }
  [[nodiscard]] Index highest(Index t) const {
    return in_.labels_take_frames ? std::min(t, in_.label_count) : in_.label_count;
  }

  /// A path takes one step with each symbol.
  [[nodiscard]] Index step(Index t, Index u) const { return in_.labels_take_frames ? t : t + u; }
  [[nodiscard]] Index steps() const { return step(in_.frames, in_.label_count); }

  /// Frames go to different threads.
  template <class Body>
  void for_each_frame(Body body) const {
#pragma omp parallel for schedule(dynamic) if (in_.frames * in_.positions * in_.vocab > 1 << 18)
    for (Index t = 0; t < in_.frames; ++t) body(t);
  }

  template <class Body>
  void for_each_cell(Body body) const {
    for_each_frame([&](Index t) {
      for (Index u = lowest(t); u <= highest(t); ++u) body(t, u);
    });
  }

  [[nodiscard]] Scalar cost() const { return 0 - alpha()(in_.frames, in_.label_count); }
  [[nodiscard]] Scalar backward_cost() const { return 0 - beta()(0, 0); }

  /// All zero unless the cost is finite.
  [[nodiscard]] Posteriors posteriors() const {
    const Table reach = alpha();
    const Table finish = beta();
    const Scalar likelihood = reach(in_.frames, in_.label_count);
    Posteriors result{table(0), table(0), 0 - likelihood};
    if (!std::isfinite(likelihood)) return result;
    for_each_cell([&](Index t, Index u) {
      result.blank(t, u) = std::exp(reach(t, u) + blank_(t, u) + finish(t + 1, u) - likelihood);
      if (u < in_.label_count)
        result.label(t, u) = std::exp(reach(t, u) + label_(t, u) + finish(t + label_frames(), u + 1) - likelihood);
    });
    return result;
  }

  /// The root mean square of the log-probabilities on the likely paths.
  [[nodiscard]] Scalar typical_log_prob(const Posteriors& posteriors) const {
    const auto weighted_squares = [](const Table& weights, const Table& values) {
      return (weights > 0).select(weights * values.square(), 0).sum();
    };
    const Scalar squares = weighted_squares(posteriors.blank, blank_) + weighted_squares(posteriors.label, label_);
    return std::sqrt(squares / static_cast<Scalar>(std::max<Index>(steps(), 1)));
  }

  /// `d_scores` must start as zeros.
  void gradient(const Posteriors& posteriors, Scalar d_cost, Scalar* d_scores) const {
    for_each_cell([&](Index t, Index u) {
      Eigen::Map<Row> row(d_scores + offset(t, u), in_.vocab);
      const Scalar visit = posteriors.blank(t, u) + posteriors.label(t, u);
      if (visit == 0) return;
      if (in_.are_logits) row = d_cost * visit * exp_of(scores(t, u) - highs_(t, u) - log_sums_(t, u));
      row(in_.blank) -= d_cost * posteriors.blank(t, u);
      if (u < in_.label_count) row(label(u)) -= d_cost * posteriors.label(t, u);
    });
  }

 private:
  /// Eigen's own exp gives a tiny number for -inf, where this must give 0.
  template <class Values>
  static auto exp_of(const Values& values) {
    return values.unaryExpr([](Scalar value) { return std::exp(value); });
  }

  static Scalar log_add(Scalar a, Scalar b) {
    if (a == log_zero && b == log_zero) return log_zero;
    return a > b ? a + std::log1p(std::exp(b - a)) : b + std::log1p(std::exp(a - b));
  }

  [[nodiscard]] Index label_frames() const { return in_.labels_take_frames ? 1 : 0; }
  [[nodiscard]] Index lowest_after_blank(Index t) const {
    return t + 1 == in_.frames ? in_.label_count : lowest(t + 1);
  }

  [[nodiscard]] Table table(Scalar value) const { return Table::Constant(in_.frames + 1, in_.label_count + 1, value); }
  [[nodiscard]] Eigen::Map<const Row> scores(Index t, Index u) const { return {in_.scores + offset(t, u), in_.vocab}; }

  /// A row of -inf is left as it is: a cell with no way out.
  void normalise(Index t, Index u) {
    if ((scores(t, u) == log_zero).all()) return;
    highs_(t, u) = scores(t, u).maxCoeff();
    log_sums_(t, u) = std::log(exp_of(scores(t, u) - highs_(t, u)).sum());
  }

  [[nodiscard]] Table alpha() const {
    Table alpha = table(log_zero);
    alpha(0, 0) = 0;
    for (Index t = label_frames(); t <= in_.frames; ++t) {
      const Index from = t - label_frames();
      for (Index u = t > 0 ? lowest(t) : 1; u <= highest(t); ++u) {
        alpha(t, u) = log_add(t > 0 ? alpha(t - 1, u) + blank_(t - 1, u) : log_zero,
                              u > 0 ? alpha(from, u - 1) + label_(from, u - 1) : log_zero);
      }
    }
    return alpha;
  }

  [[nodiscard]] Table beta() const {
    Table beta = table(log_zero);
    beta(in_.frames, in_.label_count) = 0;
    for (Index t = in_.frames - 1; t >= 0; --t) {
      for (Index u = highest(t); u >= lowest(t); --u) {
        beta(t, u) = log_add(blank_(t, u) + beta(t + 1, u),
                             u < in_.label_count ? label_(t, u) + beta(t + label_frames(), u + 1) : log_zero);
      }
    }
    return beta;
  }

  RnaInputs<Scalar> in_;
  Table highs_, log_sums_;
  Table blank_, label_;
};

}  // namespace assay::reference
