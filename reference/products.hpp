#pragma once

// Dense and sparse matrix products.

#include <cstdint>

#include "reference/cube.hpp"
#include "reference/gemm.hpp"

namespace assay::reference {

template <class Scalar>
using Matrix = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// A copy, so that one product routine serves every transposition.
template <class Stored>
Matrix<typename Stored::Scalar> oriented(const Stored& stored, bool transposed) {
  if (!transposed) return stored.matrix();
  constexpr Index band = 32;
  Matrix<typename Stored::Scalar> turned(stored.cols(), stored.rows());
  for_each((turned.rows() + band - 1) / band, turned.size(), [&](Index i) {
    const Index rows = std::min(band, turned.rows() - i * band);
    turned.middleRows(i * band, rows) = stored.matrix().middleCols(i * band, rows).transpose();
  });
  return turned;
}

/// Tiles go to different cores.
template <class Scalar>
Matrix<Scalar> product(const Matrix<Scalar>& a, const Matrix<Scalar>& b) {
  constexpr Index band = 128;
  Matrix<Scalar> c(a.rows(), b.cols());
  const Index across = (c.cols() + 4 * band - 1) / (4 * band);
  for_each((c.rows() + band - 1) / band * across, c.size() * a.cols() / 64, [&](Index tile) {
    const Index row = tile / across * band;
    const Index column = tile % across * 4 * band;
    const Index rows = std::min(band, c.rows() - row);
    const Index columns = std::min(4 * band, c.cols() - column);
    multiply_widest({.m = rows,
                     .n = columns,
                     .k = a.cols(),
                     .a = a.data() + row * a.cols(),
                     .b = b.data() + (b.size() > 0 ? column : 0),
                     .c = &c(row, column),
                     .a_stride = a.cols(),
                     .b_stride = b.cols(),
                     .c_stride = c.cols()});
  });
  return c;
}

/// The root of the sum of the squared terms behind each element of a b.
template <class Scalar>
Matrix<Scalar> product_magnitude(const Matrix<Scalar>& a, const Matrix<Scalar>& b) {
  return product<Scalar>(a.cwiseAbs2(), b.cwiseAbs2()).cwiseSqrt();
}

template <class Scalar>
struct SparseEntries {
  const std::int64_t* keys;
  const Scalar* values;
  Index count, columns;
  bool transposed;
};

/// a op(b), with n columns. Each product goes through `term` before it is added.
template <class Scalar, class Term>
Matrix<Scalar> sparse_product(const Matrix<Scalar>& a, const SparseEntries<Scalar>& b, Index n, Term term) {
  Matrix<Scalar> c = Matrix<Scalar>::Zero(a.rows(), n);
  for_each(a.rows(), a.rows() * b.count, [&](Index row) {
    for (Index i = 0; i < b.count; ++i) {
      const Index b_row = b.keys[i] / b.columns;
      const Index b_column = b.keys[i] % b.columns;
      c(row, b.transposed ? b_row : b_column) += term(a(row, b.transposed ? b_column : b_row) * b.values[i]);
    }
  });
  return c;
}

}  // namespace assay::reference
