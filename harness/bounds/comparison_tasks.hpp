#pragma once

// The element-wise steps of holding results to the truth.

#include "harness/bounds/element_bound.hpp"
#include "harness/device/element_tasks.hpp"

namespace assay {

inline Elements elements_of(const Tensor& tensor) { return {tensor.data(), size_of(tensor.dtype())}; }

struct Errors {
  struct Element {
    std::int64_t index = 0;
    double share = 0, got = 0, want = 0, bound = 0;
  };

  std::int64_t failures = 0;
  std::int64_t near_ties = 0;
  double absolute = 0;
  double max_bound = 0;
  Element worst;  ///< The first of them

  ASSAY_HOST_DEVICE void merge(const Errors& part) {
    failures += part.failures;
    near_ties += part.near_ties;
    absolute = std::max(absolute, part.absolute);
    max_bound = std::max(max_bound, part.max_bound);
    if (part.worst.share > worst.share || (part.worst.share == worst.share && part.worst.index < worst.index))
      worst = part.worst;
  }
};

struct FloatErrors {
  using Total = Errors;
  Numbers results, truths;
  std::int64_t first;
  ElementBound bound;
  Rounding storage;

  /// Infinite unless non-finite values match in kind. A truth beyond the type's range rightly overflows or saturates.
  [[nodiscard]] ASSAY_HOST_DEVICE double error_of(double got, double want, double allowed) const {
    const bool beyond_range = std::abs(want) + allowed > storage.max;
    if (beyond_range && storage.saturates) {
      if (std::isnan(got)) return 0;  // What e4m3, which has no infinity, overflows to
      if (std::isfinite(got)) return std::abs(got - std::min(std::max(want, -storage.max), storage.max));
    }
    if (std::isfinite(got) && std::isfinite(want)) return std::abs(got - want);
    const bool overflowed = std::isinf(got) && got * want > 0 && beyond_range;
    return got == want || (std::isnan(got) && std::isnan(want)) || overflowed ? 0 : INFINITY;
  }

  ASSAY_HOST_DEVICE void operator()(Errors& errors, std::int64_t offset) const {
    const std::int64_t i = first + offset;
    const double want = truths[i];
    if (bound.excuses(i, want)) return;
    const double got = results[i];
    const double allowed = std::isfinite(want) ? bound.at(i, want) : 0;
    const double error = error_of(got, want, allowed);
    errors.max_bound = std::max(errors.max_bound, allowed);
    if (error == 0) return;
    errors.merge(
        {.failures = error <= allowed ? 0 : 1, .absolute = error, .worst = {i, error / allowed, got, want, allowed}});
  }
};

/// Whether a perturbed run gave this integer too. Perturbation may carry a quantised code two steps where rounding
/// carries it one.
struct CanFlip {
  std::array<Numbers, flipping_runs> alternatives;
  int count = 0;

  ASSAY_HOST_DEVICE bool operator()(std::int64_t i, double got, double want) const {
    for (int run = 0; run < count; ++run) {
      const double other = alternatives[run][i];
      if (other == got || (std::abs(got - want) == 1 && (other - want) * (got - want) > 0)) return true;
    }
    return false;
  }
};

template <class IsNearTie>
struct IntegerErrors {
  using Total = Errors;
  Elements result_bits, true_bits;  ///< A double doesn't hold all of an i64
  Numbers results, truths;
  std::int64_t first;
  IsNearTie is_near_tie;

  ASSAY_HOST_DEVICE void operator()(Errors& errors, std::int64_t offset) const {
    const std::int64_t i = first + offset;
    if (result_bits.get(i) == true_bits.get(i)) return;
    const double got = results[i];
    const double want = truths[i];
    if (is_near_tie(i, got, want)) {
      ++errors.near_ties;
    } else {
      errors.merge({.failures = 1, .absolute = std::abs(got - want), .worst = {i, INFINITY, got, want}});
    }
  }
};

/// Finds the share of wrong elements in one cell of a grid over an output.
template <class FindErrors>
struct MapErrors {
  double* shares;
  FindErrors find;
  std::int64_t rows, columns, cell_rows, cell_columns, cells_across;

  ASSAY_HOST_DEVICE void operator()(std::int64_t cell) const {
    const std::int64_t top = cell / cells_across * cell_rows;
    const std::int64_t left = cell % cells_across * cell_columns;
    const std::int64_t bottom = std::min(top + cell_rows, rows);
    const std::int64_t right = std::min(left + cell_columns, columns);
    Errors errors;
    for (std::int64_t row = top; row < bottom; ++row) {
      for (std::int64_t column = left; column < right; ++column) find(errors, row * columns + column);
    }
    shares[cell] = static_cast<double>(errors.failures) / static_cast<double>((bottom - top) * (right - left));
  }
};

/// Which wrong results a bound would reject.
struct Reach {
  std::int64_t non_zero = 0;
  bool has_special = false;  ///< An infinity or NaN, which a result must match too
  bool rejects_zeros = false;
  bool rejects_scaled = false;

  ASSAY_HOST_DEVICE void merge(const Reach& part) {
    non_zero += part.non_zero;
    has_special = has_special || part.has_special;
    rejects_zeros = rejects_zeros || part.rejects_zeros;
    rejects_scaled = rejects_scaled || part.rejects_scaled;
  }

  [[nodiscard]] bool is_all_zeros() const { return non_zero == 0 && !has_special; }
};

struct FindReach {
  using Total = Reach;
  Numbers truths;
  ElementBound bound;
  double change;

  ASSAY_HOST_DEVICE void operator()(Reach& reach, std::int64_t i) const {
    const double size = std::abs(truths[i]);
    if (!std::isfinite(size)) reach.has_special = true;
    if (size == 0 || !std::isfinite(size)) return;
    const double allowed = bound.at(i, size);
    reach.merge({.non_zero = 1, .rejects_zeros = size > allowed, .rejects_scaled = size * change > allowed});
  }
};

/// One element for the statistics of bias.
struct Point {
  double truth, got, bound;
  double before_storing;
  std::int64_t row;
  bool is_usable;
};

/// Takes one element from each stretch of `stride`.
struct PickPoints {
  Point* points;
  Numbers results, truths;
  ElementBound bound;
  Rounding storage;
  std::int64_t count, stride, row_length;

  ASSAY_HOST_DEVICE void operator()(std::int64_t stretch) const {
    const std::int64_t first = stretch * stride;
    const std::int64_t i = first + static_cast<std::int64_t>(scramble(first) % std::min(stride, count - first));
    const double value = truths[i];
    const bool in_range = std::abs(value) >= storage.least_normal && std::abs(value) < storage.max;
    points[stretch] = {.truth = value,
                       .got = results[i],
                       .bound = bound.at(i, value),
                       .before_storing = bound.before_storing(i, value),
                       .row = i / row_length,
                       .is_usable = in_range && std::isfinite(results[i]) && !bound.excuses(i, value)};
  }
};

/// The ranks of the stored values that are certainly right: all within the bound for an ordinary float, and otherwise
/// the one that the first run gave.
struct RightRanks {
  std::int64_t* ranges;
  Elements first_run;
  Numbers stored, truths;
  ElementBound bound;
  bool is_ordered;

  [[nodiscard]] ASSAY_HOST_DEVICE std::int64_t rank_within(double value, double allowed, int side) const {
    std::uint64_t bits = 0;
    stored.at(&bits).set(0, value + side * allowed);
    const bool overshot = !(std::abs(stored.at(&bits)[0] - value) <= allowed);
    return Elements{&bits, first_run.size}.rank(0) - (overshot ? side : 0);
  }

  ASSAY_HOST_DEVICE void operator()(std::int64_t i) const {
    std::int64_t* range = ranges + 2 * i;
    range[0] = range[1] = first_run.rank(i);
    if (!is_ordered || !std::isfinite(truths[i])) return;
    const double allowed = bound.at(i, truths[i]);
    range[0] = std::min(range[0], rank_within(truths[i], allowed, -1));
    range[1] = std::max(range[1], rank_within(truths[i], allowed, 1));
  }
};

}  // namespace assay
