#pragma once

// Embeddings, and the linear layer over segments.

#include <vector>

#include "reference/products.hpp"
#include "reference/softmax.hpp"

namespace assay::reference {

/// Padding leaves its row of y alone.
template <class Scalar>
void embedding(const RowsOf<Scalar>& table, const std::int32_t* ids, RowsOf<Scalar> y) {
  for_each(y.rows(), y.size(), [&](Index i) {
    if (ids[i] >= 0) y.row(i) = table.row(ids[i]);
  });
}

/// Adds `term` of each element of each row to the row of `sums` that its id names.
template <class Scalar, class Term>
void add_by_id(const RowsOf<Scalar>& rows, const std::int32_t* ids, RowsOf<Scalar> sums, Term term) {
  constexpr Index owners = 16;  // Each adds to its own ids, and so can have a core
  for_each(owners, rows.size(), [&](Index owner) {
    for (Index i = 0; i < rows.rows(); ++i) {
      if (ids[i] >= 0 && ids[i] % owners == owner) sums.row(ids[i]) += rows.row(i).unaryExpr(term);
    }
  });
}

/// The three products of a layer over segments. With squared operands they give the sums of the squared terms.
struct SegmentProducts {
  Segments segments;

  /// [batch,width], without a bias.
  template <class Scalar>
  [[nodiscard]] Matrix<Scalar> outputs(const Matrix<Scalar>& x, const Matrix<Scalar>& weight, Index width) const {
    Matrix<Scalar> y = Matrix<Scalar>::Zero(x.rows(), width);
    for_each(x.rows(), x.size() * width, [&](Index b) {
      for (Index i = 0; i < x.cols(); ++i)
        y.row(b).head(count(b)) += x(b, i) * weight.row(i).segment(segments.first(b), count(b));
    });
    return y;
  }

  template <class Scalar>
  [[nodiscard]] Matrix<Scalar> input_gradient(const Matrix<Scalar>& d_y, const Matrix<Scalar>& weight) const {
    Matrix<Scalar> d_x(d_y.rows(), weight.rows());
    for_each(d_x.rows(), d_x.size() * d_y.cols(), [&](Index b) {
      for (Index i = 0; i < d_x.cols(); ++i)
        d_x(b, i) = d_y.row(b).head(count(b)).dot(weight.row(i).segment(segments.first(b), count(b)));
    });
    return d_x;
  }

  template <class Scalar>
  [[nodiscard]] Matrix<Scalar> weight_gradient(const Matrix<Scalar>& x, const Matrix<Scalar>& d_y,
                                               Index columns) const {
    Matrix<Scalar> d_weight(x.cols(), columns);
    for_each(x.cols(), x.size() * d_y.cols() + d_weight.size(), [&](Index i) {
      d_weight.row(i).setZero();
      for (Index b = 0; b < x.rows(); ++b)
        d_weight.row(i).segment(segments.first(b), count(b)) += x(b, i) * d_y.row(b).head(count(b));
    });
    return d_weight;
  }

  /// Where the rows reach, `weight` takes a step against `gradient` and decays.
  template <class Scalar>
  void descend(RowsOf<Scalar> weight, const Matrix<Scalar>& gradient, Index batch, Scalar rate, Scalar decay) const {
    std::vector<char> reached(weight.cols());
    for (Index b = 0; b < batch; ++b) std::fill_n(reached.begin() + segments.first(b), count(b), 1);
    for_each(weight.rows(), weight.size(), [&](Index i) {
      for (Index j = 0; j < weight.cols(); ++j) {
        if (reached[j]) weight(i, j) -= rate * (gradient(i, j) + decay * weight(i, j));
      }
    });
  }

  [[nodiscard]] Index count(Index row) const { return segments.count(row, 0); }
};

/// A bias is the weight of an input that is always 1.
template <class Scalar>
Matrix<Scalar> ones(Index batch) {
  return Matrix<Scalar>::Ones(batch, 1);
}

/// table[id] -= rate (the sum of its rows of grad + decay table[id]), once for each id.
template <class Scalar>
void embedding_update(RowsOf<Scalar> table, const std::int32_t* ids, const RowsOf<Scalar>& grad, Scalar rate,
                      Scalar decay) {
  std::vector<bool> decayed(table.rows());
  for (Index i = 0; i < grad.rows() && decay != 0; ++i) {
    if (ids[i] < 0 || decayed[ids[i]]) continue;
    decayed[ids[i]] = true;
    table.row(ids[i]) *= 1 - rate * decay;
  }
  add_by_id(grad, ids, table, [=](Scalar value) { return -rate * value; });
}

}  // namespace assay::reference
