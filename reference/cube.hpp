#pragma once

#include <Eigen/Core>

namespace assay::reference {

using Eigen::Index;

template <class Scalar>
using RowsOf = Eigen::Map<Eigen::Array<Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>>;

/// A row-major tensor as [outer, length, inner] around one axis.
template <class Scalar>
struct Cube {
  using Values = Eigen::Array<Scalar, Eigen::Dynamic, 1>;
  using Slab = Eigen::Array<Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

  Scalar* data;
  Index outer, length, inner;

  [[nodiscard]] Index lines() const { return outer * inner; }

  /// The elements along the axis, for one place in the tensor that lacks it.
  [[nodiscard]] Eigen::Map<Values, 0, Eigen::InnerStride<>> line(Index number) const {
    return {data + (length > 0 ? number / inner * length * inner + number % inner : 0), length,
            Eigen::InnerStride<>(inner)};
  }

  [[nodiscard]] Eigen::Map<Slab> slab(Index number) const { return {data + number * length * inner, length, inner}; }

  /// One row for each outer index.
  [[nodiscard]] Eigen::Map<Slab> rows() const { return {data, outer, length * inner}; }
};

/// Calls `body(i)` for each i below `count`, on all cores if there are many `elements` in all.
template <class Body>
void for_each(Index count, Index elements, Body body) {
#pragma omp parallel for if (elements > (1 << 16))
  for (Index i = 0; i < count; ++i) body(i);
}

template <class Scalar, class Body>
void for_each_line(const Cube<Scalar>& cube, Body body) {
  for_each(cube.lines(), cube.lines() * cube.length, body);
}

}  // namespace assay::reference
