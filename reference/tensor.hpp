#pragma once

// The tensor operations that take more than one Eigen expression. Where a function also gives `magnitude`, the size of
// the terms behind each result, that may be null.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

#include "reference/cube.hpp"

namespace assay::reference {

template <class Scalar>
void add_column(const Cube<Scalar>& a, const Scalar* b, Scalar beta, const Cube<Scalar>& c, Scalar* magnitude) {
  const Eigen::Map<const typename Cube<Scalar>::Values> column(b, a.length);
  for (Index i = 0; i < a.outer; ++i) {
    c.slab(i) = a.slab(i).colwise() + beta * column;
    if (magnitude) Cube<Scalar>{magnitude, c.outer, c.length, c.inner}.slab(i) = a.slab(i).abs();
  }
}

/// c = a b + alpha c, with a and b repeating along the axis.
template <class Scalar>
void multiply(const Cube<Scalar>& a, const Cube<Scalar>& b, Scalar alpha, const Cube<Scalar>& c, Scalar* magnitude) {
  for_each(c.outer * c.length, c.lines() * c.length, [&](Index number) {
    const Index slab = number / c.length;
    const Index position = number % c.length;
    const auto product = a.slab(slab).row(position % a.length) * b.slab(slab).row(position % b.length);
    if (magnitude) Cube<Scalar>{magnitude, c.outer, c.length, c.inner}.slab(slab).row(position) = product.abs();
    auto result = c.slab(slab).row(position);
    if (alpha == 0) result.setZero();
    result = product + alpha * result;
  });
}

/// `gain` and `bias` have an outer size of 1.
template <class Scalar>
void normalize(const Cube<Scalar>& x, const Scalar* mean, const Scalar* var, const Cube<Scalar>& gain,
               const Cube<Scalar>& bias, Scalar epsilon, const Cube<Scalar>& y, Scalar* magnitude) {
  for_each_line(x, [&](Index i) {
    y.line(i) = gain.line(i % x.inner) * (x.line(i) - mean[i]) / std::sqrt(var[i] + epsilon) + bias.line(i % x.inner);
    if (magnitude) Cube<Scalar>{magnitude, y.outer, y.length, y.inner}.line(i) = 2 * bias.line(i % x.inner).abs();
  });
}

template <class Scalar>
void reduce_sum(const Cube<Scalar>& x, const Scalar* shift, Scalar power, bool exp, Scalar* y, Scalar* magnitude) {
  using Values = typename Cube<Scalar>::Values;
  for_each_line(x, [&](Index i) {
    Values terms = x.line(i) - (shift ? shift[i] : 0);
    if (power != 1)
      terms = terms.unaryExpr([&](Scalar value) { return power == 2 ? value * value : std::pow(value, power); });
    Values errors;  // An exponential turns the rounding of its argument into a relative error
    if (exp) {
      errors = terms.abs() * std::max<Scalar>(1, std::abs(power));
      terms = terms.unaryExpr([](Scalar value) { return std::exp(value); });
      errors = (terms == 0).select(0, (errors + 1) * terms);
    }
    y[i] = terms.sum();
    if (magnitude) magnitude[i] = std::max<Scalar>(1, std::abs(power)) * (exp ? errors : terms).matrix().norm();
  });
}

/// NaN ranks above everything else.
template <class Scalar>
bool ranks_above(Scalar a, Scalar b) {
  return a > b || (std::isnan(a) && !std::isnan(b));
}

template <class Scalar>
void reduce_max(const Cube<Scalar>& x, Scalar* values, std::int32_t* indices) {
  for_each_line(x, [&](Index i) {
    const auto line = x.line(i);
    Index best = 0;
    for (Index position = 1; position < x.length; ++position) {
      if (ranks_above(line[position], line[best])) best = position;
    }
    values[i] = x.length > 0 ? line[best] : -INFINITY;
    indices[i] = x.length > 0 ? static_cast<std::int32_t>(best) : -1;
  });
}

/// The first `values.length` of a stable sort. `payload.data` may be null.
template <class Scalar>
void sort(const Cube<Scalar>& x, const Cube<std::int32_t>& payload, bool descending, const Cube<Scalar>& values,
          const Cube<std::int32_t>& indices) {
  using Element = std::pair<Scalar, std::int32_t>;
  const auto comes_first = [&](const Element& a, const Element& b) {
    if (ranks_above(a.first, b.first)) return descending;
    return ranks_above(b.first, a.first) ? !descending : a.second < b.second;
  };
  for_each_line(x, [&](Index i) {
    std::vector<Element> elements;
    elements.reserve(x.length);
    for (const Scalar value : x.line(i)) elements.emplace_back(value, static_cast<std::int32_t>(elements.size()));
    std::nth_element(elements.begin(), elements.begin() + values.length, elements.end(), comes_first);
    std::sort(elements.begin(), elements.begin() + values.length, comes_first);
    for (Index rank = 0; rank < values.length; ++rank) {
      const auto [value, position] = elements[rank];
      values.line(i)[rank] = value;
      indices.line(i)[rank] = payload.data ? payload.line(i)[position] : position;
    }
  });
}

/// Calls `copy(part of whole, piece)` for each row of a piece that starts at `first` along the axis.
template <class Scalar, class Copy>
void pair_with_piece(const Cube<Scalar>& whole, const Cube<Scalar>& piece, Index first, Copy copy) {
  for_each(whole.outer, piece.lines() * piece.length, [&](Index row) {
    copy(whole.rows().row(row).segment(first * whole.inner, piece.length * whole.inner), piece.rows().row(row));
  });
}

template <class Scalar>
void take_piece(const Cube<Scalar>& whole, const Cube<Scalar>& piece, Index first) {
  pair_with_piece(whole, piece, first, [](const auto& from, auto to) { to = from; });
}

template <class Scalar>
void put_piece(const Cube<Scalar>& whole, const Cube<Scalar>& piece, Index first) {
  pair_with_piece(whole, piece, first, [](auto to, const auto& from) { to = from; });
}

}  // namespace assay::reference
