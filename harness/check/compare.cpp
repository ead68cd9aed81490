#include "harness/check/compare.hpp"

#include <fmt/format.h>

#include "harness/config/host_inputs.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

struct Errors {
  std::int64_t failures = 0;
  std::int64_t worst = 0;
  double share = 0;
  double absolute = 0;
  std::int64_t near_ties = 0;
  double max_bound = 0;

  void merge(const Errors& later) {
    failures += later.failures;
    near_ties += later.near_ties;
    absolute = std::max(absolute, later.absolute);
    max_bound = std::max(max_bound, later.max_bound);
    if (later.share > share) {
      share = later.share;
      worst = later.worst;
    }
  }
};

/// Infinite unless non-finite values match in kind. A truth beyond the type's range rightly overflows or saturates.
double error_of(double got, double want, double bound, const Rounding& storage) {
  const bool beyond_range = std::abs(want) + bound > storage.max;
  if (beyond_range && storage.saturates) {
    if (std::isnan(got)) return 0;  // What e4m3, which has no infinity, overflows to
    if (std::isfinite(got)) return std::abs(got - std::clamp(want, -storage.max, storage.max));
  }
  if (std::isfinite(got) && std::isfinite(want)) return std::abs(got - want);
  const bool overflowed = std::isinf(got) && got * want > 0 && beyond_range;
  return got == want || (std::isnan(got) && std::isnan(want)) || overflowed ? 0 : INFINITY;
}

/// Some elements of an output, and what they should be.
struct Comparand {
  const TensorSpec& output;
  const Tensor& got;
  const Tensor& want;
  std::int64_t first, count;
};

Errors float_errors(const Comparand& part, const Bound& bound) {
  const double* truths = part.want.data<double>();
  const Rounding& storage = rounding_of(part.output.type);
  const auto load = type_of(part.got.dtype()).convert.load;
  return parallel_fold<Errors>(part.count, [&](Errors& errors, std::int64_t offset) {
    const std::int64_t i = part.first + offset;
    if (bound.excuses(i, truths[i])) return;
    const double allowed = std::isfinite(truths[i]) ? bound.at(i, truths[i]) : 0;
    const double error = error_of(load(part.got.data(), i), truths[i], allowed, storage);
    errors.max_bound = std::max(errors.max_bound, allowed);
    if (error == 0) return;
    errors.merge({.failures = error <= allowed ? 0 : 1, .worst = i, .share = error / allowed, .absolute = error});
  });
}

/// Noise may carry a quantised code two steps where rounding carries it one.
bool can_flip_to(const Allowance& allowance, std::int64_t i, double want, double got) {
  return std::ranges::any_of(allowance.alternatives, [&](const Tensor& alternative) {
    return alternative.at(i) == got || (std::abs(got - want) == 1 && (alternative.at(i) - want) * (got - want) > 0);
  });
}

/// `want` may be a config's expected values, computed in f32 elsewhere, so both sides must be admitted.
Errors integer_errors(const Comparand& part, const Call& inputs, const Allowance& allowance) {
  const TensorRef::Admits& admits = part.output.admits;
  return with_bits(part.got, [&]<class Bits>(const Bits* bits, std::int64_t /*count*/) {
    return parallel_fold<Errors>(part.count, [&](Errors& errors, std::int64_t offset) {
      const std::int64_t i = part.first + offset;
      if (bits[i] == static_cast<const Bits*>(part.want.data())[i]) return;
      const double got = part.got.at(i);
      const double want = part.want.at(i);
      if (admits ? admits(inputs, part.got, i) && admits(inputs, part.want, i) : can_flip_to(allowance, i, want, got)) {
        ++errors.near_ties;
      } else {
        errors.merge({.failures = 1, .worst = i, .share = INFINITY, .absolute = std::abs(got - want)});
      }
    });
  });
}

OutputError compare_part(const Oracle& oracle, const Truth& truth, const Comparand& part, std::string_view context,
                         const std::function<std::string(std::int64_t)>& name_of_element, CheckResult& result) {
  const bool floats = is_float(part.output.type);
  const Bound bound = oracle.bound(truth, part.output);
  const Errors errors = floats ? float_errors(part, bound)
                               : integer_errors(part, Call(host_call(oracle.op(), Pass::forward, truth.inputs)),
                                                oracle.allowance(truth, part.output));
  result.near_ties += errors.near_ties;
  result.share_of_bound = std::max(result.share_of_bound.value_or(0), errors.share);
  result.max_abs_error = std::max(result.max_abs_error.value_or(0), errors.absolute);
  OutputError error{.share_of_bound = errors.share, .max_abs_error = errors.absolute, .max_bound = errors.max_bound};
  if (errors.failures == 0 || result.failed()) return error;

  const double wanted = part.want.at(errors.worst);
  const Offender worst{.element = name_of_element(errors.worst),
                       .got = part.got.at(errors.worst),
                       .want = wanted,
                       .bound = floats && std::isfinite(wanted) ? bound.at(errors.worst, wanted) : 0};
  result.worst = std::make_shared<Offender>(worst);
  result.fail(fmt::format("{}{} is {:.10g} but should be {:.10g} (bound {:.3g}); {} of {} elements are off", context,
                          worst.element, worst.got, worst.want, worst.bound, errors.failures, part.count));
  return error;
}

}  // namespace

OutputError compare(const Oracle& oracle, const Truth& truth, const TensorSpec& output, const Tensor& got,
                    const Tensor& want, std::string_view context, CheckResult& result) {
  const auto name = [&](std::int64_t i) { return oracle.sample().element_name(output, i); };
  return compare_part(oracle, truth, {.output = output, .got = got, .want = want, .first = 0, .count = got.size()},
                      context, name, result);
}

void compare_all(const Oracle& oracle, const TensorSet& results, const Truth& truth, std::string_view context,
                 CheckResult& result) {
  for (const TensorSpec& output : oracle.op().tensors) {
    const int i = output.index;
    if (!results[i] || !truth.values[i]) continue;
    compare(oracle, truth, output, results[i], truth.values[i], context, result);
  }
}

void compare_row(Oracle& oracle, const TensorSpec& output, const Tensor& got, CopiedRow row, std::string_view context,
                 CheckResult& result) {
  const Truth& truth = oracle.truth();
  const std::int64_t length = got.size() / got.dim(0);
  const auto name = [&](std::int64_t i) {
    return element_text(output.name, output.shape, row.in_whole * length + i % length);
  };
  const Comparand part{.output = output,
                       .got = got,
                       .want = truth.values[output.index],
                       .first = row.in_sample * length,
                       .count = length};
  compare_part(oracle, truth, part, context, name, result);
}

}  // namespace assay
