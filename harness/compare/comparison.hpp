#pragma once

#include "harness/compare/defaults.hpp"
#include "harness/compare/pairing.hpp"
#include "harness/compare/ratio.hpp"
#include "harness/compare/slowdown.hpp"

namespace assay {

/// The gravest first.
enum class Verdict {
  wrong,
  cant_judge,
  slower,
  less_accurate,
  missing,
  no_baseline,   ///< The baseline crashed where a time was wanted
  other_inputs,  ///< Both were timed, but not on the same problem
  too_noisy,
  faster,
  added,
  same,
  checked,   ///< Both passed, and neither was timed
  unjudged,  ///< Stands in for the speed verdicts across devices
};

constexpr auto names_of(Verdict /*verdict*/) {
  return std::array{"wrong",       "can't judge",  "slower",    "less accurate", "missing",
                    "no baseline", "other inputs", "too noisy", "faster",        "new",
                    "same",        "checked only", ""};
}

struct CompareOptions {
  double threshold = default_threshold;  ///< For cases whose config sets none
  bool across_devices = false;
};

struct CaseComparison : CasePair {
  Verdict verdict = Verdict::same;
  std::optional<Ratio> ratio;
  std::string detail;
  Slowdown slowdown;  ///< For the verdict `slower`

  [[nodiscard]] const std::string& id() const { return (candidate ? candidate : baseline)->id; }
  [[nodiscard]] Exit exit() const;

  /// The likeliest cause of a slowdown, the detail, and the evidence, as far as there are any.
  [[nodiscard]] std::vector<std::string> notes() const;

  /// Untimed cases without a remark are counted, but get no row.
  [[nodiscard]] bool is_listed() const { return verdict != Verdict::checked || !detail.empty(); }

  /// "1.062 (1.055 to 1.069)", or nothing.
  [[nodiscard]] std::string ratio_text() const;
};

struct Comparison {
  std::vector<CaseComparison> cases;  ///< In the baseline's order, then the new ones
  std::vector<std::string> notes;
  Exit exit = Exit::ok;

  [[nodiscard]] bool shares_a_case() const;

  /// "1 slower, 19 same"
  [[nodiscard]] std::string tally() const;
};

/// Why the two reports' times can't be judged against each other, if they can't.
std::optional<std::string> obstacle_to_judging(const Report& baseline, const Report& candidate);

/// Throws if there is such an obstacle, unless comparing across devices.
Comparison compare(const Report& baseline, const Report& candidate, const CompareOptions& options);

/// A case's time, or else its status. Empty for no case.
std::string time_or_status(const CaseRecord* record);

/// For a threshold that was probably meant as a percentage.
std::optional<std::string> threshold_warning(std::optional<double> threshold);

}  // namespace assay
