#pragma once

// The element-wise steps of working out a bound: the reference's other inputs, and what follows from its results.

#include "harness/bounds/element_bound.hpp"

namespace assay {

/// Multiplies each value by `base + gain * draw`, where the draw lies in [0.5, 1).
struct Rescaled {
  std::uint64_t key;
  double base = 0, gain = 1;

  ASSAY_HOST_DEVICE double operator()(double value, std::int64_t i) const {
    return value * (base + gain * half_to_one(key, i));
  }
};

/// Moves a value towards its distribution's origin, which keeps a uniform input within its range.
struct WithAllBits {
  std::uint64_t key;
  double origin;

  ASSAY_HOST_DEVICE double operator()(double value, std::int64_t i) const {
    return std::isfinite(value) ? value - (value - origin) * 0x1p-23 * half_to_one(key, i) : value;
  }
};

/// The jitter has the root mean square of a rounding error, but is never near 0, so that a few runs measure it well.
struct Jittered {
  std::uint64_t key;
  double roundoff, underflow;
  double factor;

  ASSAY_HOST_DEVICE double operator()(double value, std::int64_t i) const {
    if (!std::isfinite(value)) return value;
    const std::uint64_t bits = combine_keys(key, i);
    const double size = std::max(roundoff * std::abs(value), std::min(std::abs(value), underflow / 2));
    const double draw = 0.4 + 0.35 * static_cast<double>(bits >> 11) * 0x1p-53;
    return value + (bits % 2 == 0 ? factor : -factor) * draw * size;
  }
};

/// Shrinks, since the values may have limits that no one has stated, such as 1 for a decay.
struct Nudged {
  std::uint64_t key;
  double size;

  ASSAY_HOST_DEVICE double operator()(double value, std::int64_t i) const {
    const double draw = model::shared_nudge * half_to_one(key, -1) + (1 - model::shared_nudge) * half_to_one(key, i);
    return value * (1 - size * (2 * draw - 1));
  }
};

/// To the nearest number of that precision, or towards zero. The range of exponents stays that of a double.
struct Rounded {
  double roundoff;
  bool truncates;

  ASSAY_HOST_DEVICE double operator()(double value, std::int64_t /*i*/) const {
    if (value == 0 || !std::isfinite(value)) return value;
    int exponent = 0;
    const double steps = std::frexp(value, &exponent) / roundoff;
    return std::ldexp((truncates ? std::trunc(steps) : std::rint(steps)) * roundoff, exponent);
  }
};

ASSAY_HOST_DEVICE inline bool is_negative_zero(double value) { return value == 0 && std::signbit(value); }

struct Magnitude {
  ASSAY_HOST_DEVICE double operator()(double value, std::int64_t /*i*/) const { return std::abs(value); }
};

struct NegativeZerosAs {
  double mark;

  ASSAY_HOST_DEVICE double operator()(double value, std::int64_t /*i*/) const {
    return is_negative_zero(value) ? mark : value;
  }
};

struct ValueCensus {
  struct Total {
    double finite = 0, sum = 0, squares = 0;
    double subnormal = 0, negative_zeros = 0, marked = 0;

    ASSAY_HOST_DEVICE void merge(const Total& part) {
      *this = {finite + part.finite,
               sum + part.sum,
               squares + part.squares,
               subnormal + part.subnormal,
               negative_zeros + part.negative_zeros,
               marked + part.marked};
    }
  };
  Numbers values;
  double least_normal = 0;
  double mark = NAN;  ///< A value to count

  ASSAY_HOST_DEVICE void operator()(Total& total, std::int64_t i) const {
    const double value = values[i];
    if (!std::isfinite(value)) return;
    const auto count = [](bool holds) { return holds ? 1.0 : 0.0; };
    total.merge({1, value, value * value, count(value != 0 && std::abs(value) < least_normal),
                 count(is_negative_zero(value)), count(value == mark)});
  }
};

struct MaskCensus {
  struct Total {
    bool has_zero = false, has_other = false;

    ASSAY_HOST_DEVICE void merge(const Total& part) {
      has_zero = has_zero || part.has_zero;
      has_other = has_other || part.has_other;
    }
  };
  Numbers values;

  ASSAY_HOST_DEVICE void operator()(Total& total, std::int64_t i) const {
    const double value = values[i];
    total.merge({value == 0, value != 0 && value != 1});
  }
};

/// Adds one run's share to the root mean square of each element's change, and projects the change on the truth.
struct AddDeviation {
  struct Total {
    double along = 0, norm = 0;

    ASSAY_HOST_DEVICE void merge(const Total& part) {
      along += part.along;
      norm += part.norm;
    }
  };
  double* sums;
  const double *moved, *values;
  int run, runs;

  ASSAY_HOST_DEVICE void operator()(Total& total, std::int64_t i) const {
    const double change = moved[i] - values[i];
    if (std::isfinite(change * change)) {
      sums[i] += change * change / runs;
      total.merge({change * values[i], values[i] * values[i]});
    }
    if (run == runs - 1) sums[i] = std::sqrt(sums[i]);
  }
};

/// Raises a deviation so that the bound covers the change in a run whose choices may have flipped.
struct CoveringFlip {
  Numbers moved, values;

  ASSAY_HOST_DEVICE double operator()(double deviation, std::int64_t i) const {
    return std::max(deviation, finite_size(moved[i] - values[i]) / model::flip_deviations);
  }
};

/// Of four results along a line: the largest value, and the largest differences of the first three orders.
struct Differences {
  struct Total {
    double value = 0, first = 0, second = 0, third = 0;

    ASSAY_HOST_DEVICE void merge(const Total& part) {
      *this = {std::max(value, part.value), std::max(first, part.first), std::max(second, part.second),
               std::max(third, part.third)};
    }
  };
  Numbers a, b, c, d;

  ASSAY_HOST_DEVICE void operator()(Total& total, std::int64_t i) const {
    total.merge({finite_size(a[i]), finite_size(b[i] - a[i]), finite_size(c[i] - 2 * b[i] + a[i]),
                 finite_size(d[i] - 3 * c[i] + 3 * b[i] - a[i])});
  }
};

struct Sum {
  double value = 0;

  ASSAY_HOST_DEVICE void merge(const Sum& part) { value += part.value; }
};

struct SumOfSquares {
  using Total = Sum;
  Numbers values;

  ASSAY_HOST_DEVICE void operator()(Sum& sum, std::int64_t i) const { sum.value += finite_size(values[i] * values[i]); }
};

// The root mean square of each pool of elements, in three steps. Several lanes share a pool, so that a GPU's
// neighbouring threads read neighbouring elements. The last pool reaches back to be as long as the others.

/// A sum of squares that keeps its largest term apart.
struct Squares {
  double largest = 0, others = 0;

  ASSAY_HOST_DEVICE void merge(const Squares& part) {
    others += part.others + std::min(largest, part.largest);
    largest = std::max(largest, part.largest);
  }
};

struct PoolSquares {
  Squares* sums;
  Numbers values;
  std::int64_t count, pool, lanes;

  ASSAY_HOST_DEVICE void operator()(std::int64_t lane) const {
    const std::int64_t end = std::min((lane / lanes + 1) * pool, count);
    Squares squares;
    for (std::int64_t i = end - pool + lane % lanes; i < end; i += lanes) {
      const double size = finite_size(values[i]);
      squares.merge({size * size});
    }
    sums[lane] = squares;
  }
};

struct PoolSize {
  Numbers sizes;
  const Squares* sums;
  std::int64_t pool, lanes;
  bool caps_peak;

  ASSAY_HOST_DEVICE void operator()(std::int64_t i) const {
    Squares squares;
    for (std::int64_t lane = 0; lane < lanes; ++lane) squares.merge(sums[i * lanes + lane]);
    const auto count = static_cast<double>(pool);
    if (caps_peak && pool > model::max_peak_weight)
      squares.largest = std::min(squares.largest, model::max_peak_weight * squares.others / count);
    sizes.set(i, std::sqrt((squares.largest + squares.others) / count));
  }
};

struct OfPool {
  Numbers sizes;
  std::int64_t pool;

  ASSAY_HOST_DEVICE double operator[](std::int64_t i) const { return sizes[i / pool]; }
};

/// A multiple of the largest of an element's size, that of its row and a floor.
struct AtLeastRow {
  OfPool row;
  double factor, least = 0;

  ASSAY_HOST_DEVICE double operator()(double value, std::int64_t i) const {
    const double size = std::max(finite_size(value), row[i]);
    return factor * std::max(size, least);
  }
};

struct Widened {
  Numbers deviations;

  ASSAY_HOST_DEVICE double operator()(double spread, std::int64_t i) const {
    return std::hypot(spread, model::margin * deviations[i]);
  }
};

/// The size of the term that a stored output adds to its gradient.
struct StoredTerm {
  Numbers upstream;

  ASSAY_HOST_DEVICE double operator()(double value, std::int64_t i) const {
    return finite_size(upstream[i]) * std::min(finite_size(value), 1.0);
  }
};

struct StoredTermError {
  OfPool term_rows, gradient_rows;
  double roundoff;
  bool may_all_cancel;

  ASSAY_HOST_DEVICE double operator()(double term, std::int64_t i) const {
    const double row = gradient_rows[i];
    const double factor = may_all_cancel || row == 0 ? 1 : std::min(finite_size(row / term_rows[i]), 1.0);
    return 0.5 * roundoff * factor * std::max(term, term_rows[i]);
  }
};

}  // namespace assay
