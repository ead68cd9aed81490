#include "harness/compare/accuracy.hpp"

#include "harness/support/text.hpp"

namespace assay {
namespace {

constexpr double growth = 4;

/// Below this share of the bound, a few roundings that fall differently can multiply an error by chance.
constexpr double floor_share = 0.15;

std::optional<std::string> loss_between(const OutputError& before, const OutputError& after) {
  if (after.max_abs_error > 0 && after.max_abs_error == before.max_abs_error) return std::nullopt;
  // A report without its bounds still shows their scale, unless it had no error at all.
  const double old_bound =
      before.max_bound.value_or(before.share_of_bound > 0 ? before.max_abs_error / before.share_of_bound : INFINITY);
  const bool exact_before = before.max_abs_error == 0 && before.share_of_bound == 0 && !before.max_bound;
  if (after.max_abs_error > growth * before.max_abs_error && !exact_before &&
      after.max_abs_error > floor_share * old_bound) {
    return fmt::format("the error grew from {:.3g} to {:.3g}, against a bound of up to {:.3g}", before.max_abs_error,
                       after.max_abs_error, old_bound);
  }
  // The largest error is usually that of a large element. Shares of the bound also see the small ones.
  const double loosening = before.max_bound > 0 && after.max_bound ? *after.max_bound / *before.max_bound : 1;
  const double share = after.share_of_bound * loosening;
  if (!(share > std::max(floor_share, growth * before.share_of_bound))) return std::nullopt;
  return fmt::format("the error grew from {} to {} of its bound", percent_text(before.share_of_bound),
                     percent_text(share));
}

OutputError over_all_outputs(const CheckResult& check) {
  return {.share_of_bound = check.share_of_bound.value_or(0), .max_abs_error = check.max_abs_error.value_or(0)};
}

}  // namespace

std::optional<std::string> accuracy_loss(const CaseRecord& baseline, const CaseRecord& candidate) {
  for (const char* name : {"tolerance", "gradient"}) {
    const CheckResult* before = baseline.find_check(name);
    const CheckResult* after = candidate.find_check(name);
    if (before == nullptr || after == nullptr || !before->share_of_bound || !after->share_of_bound) continue;
    if (before->outputs.empty() || after->outputs.empty()) {
      if (const auto loss = loss_between(over_all_outputs(*before), over_all_outputs(*after)))
        return fmt::format("{}: {}", name, *loss);
    }
    for (const auto& [output, error] : after->outputs) {
      const auto earlier = before->outputs.find(output);
      const auto loss = earlier != before->outputs.end() ? loss_between(earlier->second, error) : std::nullopt;
      if (loss) return fmt::format("{}: {}, in {}", name, *loss, output);
    }
  }
  return std::nullopt;
}

}  // namespace assay
