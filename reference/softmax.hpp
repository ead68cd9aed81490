#pragma once

// Softmax and its losses, over whole rows or over segments. A `magnitude`, the size of the terms behind each result,
// may be empty. Outputs start as zeros.

#include <cmath>
#include <cstdint>

#include "reference/cube.hpp"

namespace assay::reference {

/// Each row's first column and count. Without data, every row is whole.
struct Segments {
  const std::int32_t* data = nullptr;

  [[nodiscard]] Index first(Index row) const { return data ? data[2 * row] : 0; }
  [[nodiscard]] Index count(Index row, Index columns) const { return data ? data[2 * row + 1] : columns; }
};

template <class Scalar>
struct RowSoftmax {
  using Row = Eigen::Array<Scalar, 1, Eigen::Dynamic>;

  Row distance;  ///< Below the maximum
  Row p;
  Scalar log_sum = 0;

  explicit RowSoftmax(const Eigen::Ref<const Row>& x) {
    const Scalar top = x.size() > 0 ? x.template maxCoeff<Eigen::PropagateNaN>() : 0;
    distance = (top == -INFINITY ? 0 : top) - x;
    p = distance.unaryExpr([](Scalar below) { return std::exp(-below); });
    const Scalar sum = p.sum();
    if (sum == 0) return;
    p /= sum;
    log_sum = std::log(sum);
  }

  /// An exponential turns the rounding of its argument into a relative error, and may flush a subnormal f32 to 0.
  [[nodiscard]] Row magnitude() const { return (p == 0).select(0, p * (1 + distance / 4)) + 0x1p-104; }
};

template <class Scalar>
void softmax(const RowsOf<Scalar>& x, Segments segments, RowsOf<Scalar> y, RowsOf<Scalar> magnitude) {
  for_each(x.rows(), x.size(), [&](Index i) {
    const Index count = segments.count(i, x.cols());
    const RowSoftmax<Scalar> row(x.row(i).head(count));
    y.row(i).head(count) = row.p;
    if (magnitude.size() > 0) magnitude.row(i).head(count) = row.magnitude();
  });
}

template <class Scalar>
void softmax_backward(const RowsOf<Scalar>& x, Segments segments, const RowsOf<Scalar>& y, const RowsOf<Scalar>& d_y,
                      RowsOf<Scalar> d_x, RowsOf<Scalar> magnitude) {
  for_each(x.rows(), x.size(), [&](Index i) {
    const Index count = segments.count(i, x.cols());
    const auto p = y.row(i).head(count);
    const auto upstream = d_y.row(i).head(count);
    d_x.row(i).head(count) = p * (upstream - (p * upstream).sum());
    if (magnitude.size() == 0) return;
    const auto size = RowSoftmax<Scalar>(x.row(i).head(count)).magnitude();
    magnitude.row(i).head(count) = size * (upstream.abs() + (size * upstream.abs()).sum());
  });
}

/// `losses` or `d_logits` may be absent.
template <class Scalar>
void cross_entropy(const RowsOf<Scalar>& logits, Segments segments, const std::int32_t* targets, Scalar* losses,
                   const Scalar* d_losses, RowsOf<Scalar> d_logits, RowsOf<Scalar> magnitude) {
  for_each(logits.rows(), logits.size(), [&](Index i) {
    if (targets[i] < 0) return;
    const Index count = segments.count(i, logits.cols());
    const Index target = targets[i] - segments.first(i);
    const RowSoftmax<Scalar> row(logits.row(i).head(count));
    if (losses) losses[i] = row.distance[target] + row.log_sum;
    if (d_logits.size() == 0) return;
    d_logits.row(i).head(count) = d_losses[i] * row.p;
    d_logits(i, target) -= d_losses[i];
    if (magnitude.size() > 0) magnitude.row(i).head(count) = std::abs(d_losses[i]) * row.magnitude();
  });
}

/// `grad` may be empty.
template <class Scalar>
void ngram_loss(const RowsOf<Scalar>& probs, Segments segments, const std::int32_t* targets, Scalar* losses,
                RowsOf<Scalar> grad) {
  for_each(probs.rows(), probs.size(), [&](Index i) {
    if (targets[i] < 0) return;
    const Index count = segments.count(i, probs.cols());
    const Index target = targets[i] - segments.first(i);
    losses[i] = -std::log(std::max<Scalar>(probs(i, target), 2.35099e-38));
    if (grad.size() == 0) return;
    grad.row(i).head(count) = probs.row(i).head(count);
    grad(i, target) -= 1;
  });
}

}  // namespace assay::reference
