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
  std::array<Numbers, model::flipping_runs> alternatives;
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

template <class FindErrors>
struct MarkWrong {
  std::uint8_t* is_wrong;
  FindErrors find;

  ASSAY_HOST_DEVICE void operator()(std::int64_t i) const {
    Errors errors;
    find(errors, i);
    is_wrong[i] = errors.failures > 0 ? 1 : 0;
  }
};

/// Which wrong results a bound would reject.
struct Reach {
  std::int64_t non_zero = 0;
  bool has_special = false;  ///< An infinity, which a result must match too. Any mistake can give a NaN
  bool rejects_zeros = false;
  bool rejects_scaled = false;
  double energy = 0;  ///< Of the truth, in units of each element's bound

  ASSAY_HOST_DEVICE void merge(const Reach& part) {
    non_zero += part.non_zero;
    energy += part.energy;
    has_special = has_special || part.has_special;
    rejects_zeros = rejects_zeros || part.rejects_zeros;
    rejects_scaled = rejects_scaled || part.rejects_scaled;
  }

  [[nodiscard]] bool is_all_zeros() const { return non_zero == 0 && !has_special; }
  /// A few large elements may stand out of a bound that is wider than the output as a whole.
  [[nodiscard]] bool is_mostly_blind() const { return energy <= static_cast<double>(non_zero); }
};

struct FindReach {
  using Total = Reach;
  Numbers truths;
  ElementBound bound;
  double change;

  ASSAY_HOST_DEVICE void operator()(Reach& reach, std::int64_t i) const {
    const double size = std::abs(truths[i]);
    if (std::isinf(size)) reach.has_special = true;
    if (size == 0 || !std::isfinite(size)) return;
    const double allowed = bound.at(i, size);
    if (std::isfinite(allowed) && size < model::cancelled_share * bound.before_storing(i, size)) return;
    reach.merge({.non_zero = 1,
                 .rejects_zeros = size > allowed,
                 .rejects_scaled = size * change > allowed,
                 .energy = size / allowed * (size / allowed)});
  }
};

/// One element, for the statistics of a whole output.
struct Point {
  std::int64_t index;
  double truth, got, bound;
  double before_storing, scale;
  bool is_compared;  ///< Both values are finite and in the type's range, and the element has a bound
};

struct Points {
  Numbers results, truths;
  ElementBound bound;
  double max;

  [[nodiscard]] ASSAY_HOST_DEVICE Point operator[](std::int64_t i) const {
    const double value = truths[i];
    return {.index = i,
            .truth = value,
            .got = results[i],
            .bound = bound.at(i, value),
            .before_storing = bound.before_storing(i, value),
            .scale = bound.scale(i, value),
            .is_compared = std::abs(value) < max && std::isfinite(results[i]) && !bound.excuses(i, value) &&
                           bound.at(i, value) > 0};
  }
};

struct ReadPoints {
  Point* read;
  const std::int64_t* indices;
  Points points;

  ASSAY_HOST_DEVICE void operator()(std::int64_t place) const { read[place] = points[indices[place]]; }
};

/// The smallest relative mistake in all elements that would take one of them out of its bound.
struct FindResolution {
  struct Total {
    double least = INFINITY;

    ASSAY_HOST_DEVICE void merge(const Total& part) { least = std::min(least, part.least); }
  };
  Points points;

  ASSAY_HOST_DEVICE void operator()(Total& total, std::int64_t i) const {
    const Point point = points[i];
    if (point.is_compared) total.merge({(point.bound + std::abs(point.got - point.truth)) / std::abs(point.truth)});
  }
};

struct BoundOf {
  ElementBound bound;

  ASSAY_HOST_DEVICE double operator()(double truth, std::int64_t i) const {
    return bound.excuses(i, truth) ? INFINITY : bound.at(i, truth);
  }
};

/// Turns an index into the value there.
struct ValueAt {
  Numbers values;

  ASSAY_HOST_DEVICE double operator()(double index, std::int64_t /*i*/) const {
    return values[static_cast<std::int64_t>(index)];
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
