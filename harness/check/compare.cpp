#include "harness/check/compare.hpp"

#include <fmt/format.h>

#include "harness/config/host_inputs.hpp"
#include "harness/support/parallel.hpp"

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

/// Infinite unless non-finite values match in kind. A truth beyond the type's range rightly becomes an infinity.
double error_of(double got, double want, double bound, double most) {
  if (std::isfinite(got) && std::isfinite(want)) return std::abs(got - want);
  const bool overflowed = std::isinf(got) && got * want > 0 && std::abs(want) + bound > most;
  return got == want || (std::isnan(got) && std::isnan(want)) || overflowed ? 0 : INFINITY;
}

Errors float_errors(const Tensor& got, const Tensor& want, const Bound& bound, double most) {
  const double* truths = want.data<double>();
  return parallel_fold<Errors>(got.size(), [&](Errors& errors, std::int64_t i) {
    const double allowed = std::isfinite(truths[i]) ? bound.at(i, truths[i]) : 0;
    const double error = error_of(got.at(i), truths[i], allowed, most);
    errors.max_bound = std::max(errors.max_bound, allowed);
    if (error == 0) return;
    errors.merge({.failures = error <= allowed ? 0 : 1, .worst = i, .share = error / allowed, .absolute = error});
  });
}

/// `want` may be a config's expected values, computed in f32 elsewhere, so both sides must be admitted.
Errors integer_errors(const Call& inputs, const TensorSpec& output, const Tensor& got, const Tensor& want) {
  return with_bits(got, [&]<class Bits>(const Bits* bits) {
    return parallel_fold<Errors>(got.size(), [&](Errors& errors, std::int64_t i) {
      if (bits[i] == static_cast<const Bits*>(want.data())[i]) return;
      if (output.admits && output.admits(inputs, got, i) && output.admits(inputs, want, i)) {
        ++errors.near_ties;
      } else {
        errors.merge({.failures = 1, .worst = i, .share = INFINITY, .absolute = std::abs(got.at(i) - want.at(i))});
      }
    });
  });
}

}  // namespace

OutputError compare(const Oracle& oracle, const Truth& truth, const TensorSpec& output, const Tensor& got,
                    const Tensor& want, std::string_view context, CheckResult& result) {
  const bool floats = is_float(output.type);
  const Bound bound = oracle.bound(truth, output);
  const Errors errors =
      floats ? float_errors(got, want, bound, rounding_of(output.type).max)
             : integer_errors(Call(host_call(oracle.op(), Pass::forward, truth.inputs)), output, got, want);
  result.near_ties += errors.near_ties;
  result.share_of_bound = std::max(result.share_of_bound.value_or(0), errors.share);
  result.max_abs_error = std::max(result.max_abs_error.value_or(0), errors.absolute);
  OutputError error{.share_of_bound = errors.share, .max_abs_error = errors.absolute, .max_bound = errors.max_bound};
  if (errors.failures == 0 || result.failed()) return error;

  const double wanted = want.at(errors.worst);
  const Offender worst{.element = oracle.sample().element_name(output, errors.worst),
                       .got = got.at(errors.worst),
                       .want = wanted,
                       .bound = floats && std::isfinite(wanted) ? bound.at(errors.worst, wanted) : 0};
  result.worst = std::make_shared<Offender>(worst);
  result.fail(fmt::format("{}{} is {:.10g} but should be {:.10g} (bound {:.3g}); {} of {} elements are off", context,
                          worst.element, worst.got, worst.want, worst.bound, errors.failures, got.size()));
  return error;
}

void compare_all(const Oracle& oracle, const TensorSet& results, const Truth& truth, std::string_view context,
                 CheckResult& result) {
  for (const TensorSpec& output : oracle.op().tensors) {
    const int i = output.index;
    if (!results[i] || !truth.values[i]) continue;
    compare(oracle, truth, output, results[i], truth.values[i], context, result);
  }
}

}  // namespace assay
