#pragma once

#include "harness/compare/defaults.hpp"
#include "harness/compare/ratio.hpp"

namespace assay {

/// The gravest first. `unjudged` stands in for the speed verdicts across devices.
enum class Verdict { wrong, slower, less_accurate, missing, too_noisy, faster, added, same, unjudged };

std::string_view name_of(Verdict verdict);

struct CompareOptions {
  double threshold = default_threshold;  ///< For cases whose config sets none
  bool across_devices = false;
};

/// Points into the two sets of results.
struct CaseComparison {
  const CaseResult* baseline = nullptr;
  const CaseResult* candidate = nullptr;
  Verdict verdict = Verdict::same;
  // NOLINTBEGIN(readability-redundant-member-init): the braces let initialisers leave these out
  std::optional<Ratio> ratio{};
  std::string detail{};
  // NOLINTEND(readability-redundant-member-init)

  [[nodiscard]] const std::string& id() const { return (candidate ? candidate : baseline)->id; }
  [[nodiscard]] Exit exit() const;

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

/// Why the two sets' times can't be judged against each other, if they can't.
std::optional<std::string> obstacle_to_judging(const Results& baseline, const Results& candidate);

/// Throws if there is such an obstacle, unless comparing across devices.
Comparison compare(const Results& baseline, const Results& candidate, const CompareOptions& options);

/// A case's time, or else its status. Empty for no case.
std::string time_or_status(const CaseResult* result);

}  // namespace assay
