#include "harness/compare/comparison.hpp"

#include <algorithm>
#include <set>

#include "harness/compare/accuracy.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

Verdict speed_verdict(const Ratio& ratio, double threshold) {
  if (ratio.low > 1 + threshold) return Verdict::slower;
  if (ratio.high < 1 / (1 + threshold)) return Verdict::faster;
  return ratio.high <= 1 + threshold ? Verdict::same : Verdict::too_noisy;
}

std::optional<std::string> obstacle_in(const Report& baseline, const Report& candidate,
                                       const std::vector<CasePair>& pairs) {
  const std::string& first = baseline.environment.device.name;
  const std::string& second = candidate.environment.device.name;
  if (first != second && first != no_device_name && second != no_device_name)
    return fmt::format("their devices differ: {} and {}", first, second);
  for (const CasePair& pair : pairs) {
    if (!pair.both_timed() || pair.baseline->timing->mode == pair.candidate->timing->mode) continue;
    return fmt::format("their timing modes differ: {} and {}", name_of(pair.baseline->timing->mode),
                       name_of(pair.candidate->timing->mode));
  }
  return std::nullopt;
}

class Judge {
 public:
  Judge(const Report& baseline, const Report& candidate, const CompareOptions& options, std::size_t timed_pairs)
      : baseline_(baseline), candidate_(candidate), options_(options), timed_pairs_(timed_pairs) {}

  [[nodiscard]] CaseComparison operator()(const CasePair& pair) const {
    if (!pair.candidate) return {pair, Verdict::missing};
    const CaseRecord& after = *pair.candidate;
    if (after.status == CaseStatus::cant_judge) return with(pair, Verdict::cant_judge, after.reason);
    if (after.failed()) return with(pair, Verdict::wrong, after.reason);
    if (after.skipped()) return with(pair, Verdict::missing, "skipped: " + after.reason);
    if (!pair.baseline) return {pair, Verdict::added};
    const CaseRecord& before = *pair.baseline;
    if (before.crashed() && after.timing) return with(pair, Verdict::no_baseline, "in the baseline, " + before.reason);
    if (!before.passed()) return with(pair, Verdict::added, "it didn't pass in the baseline");
    return of_two_passes(pair);
  }

 private:
  static CaseComparison with(const CasePair& pair, Verdict verdict, std::string detail) {
    return {pair, verdict, std::nullopt, std::move(detail)};
  }

  [[nodiscard]] CaseComparison of_two_passes(const CasePair& pair) const {
    const CaseRecord& before = *pair.baseline;
    const CaseRecord& after = *pair.candidate;
    CaseComparison result = with(pair, Verdict::checked, tolerance_change(pair));
    if (before.timing && !after.timing) result = with(pair, Verdict::missing, "only the baseline was timed");
    if (after.timing && !before.timing) result = with(pair, Verdict::added, "the baseline wasn't timed");
    const auto remark = [&](const std::string& text) {
      result.detail = result.detail.empty() ? text : text + "; " + result.detail;
    };

    if (const auto stalls = after.timing ? after.timing->stall_warning() : std::nullopt)
      remark(*stalls + ", and the ratio counts");
    if (before.arithmetic_text() != after.arithmetic_text()) {
      const auto text = [](const CaseRecord& side) {
        return side.arithmetic_text().empty() ? "none" : side.arithmetic_text();
      };
      remark(fmt::format("the declared arithmetic differs: {}, then {}", text(before), text(after)));
    }
    if (const auto difference = input_difference(pair)) {
      if (pair.both_timed()) result.verdict = options_.across_devices ? Verdict::unjudged : Verdict::other_inputs;
      remark(*difference);
      return result;
    }
    if (pair.both_timed() && judge_speed(result))
      remark("the ratio is that of a loop of calls, which waits for the host");
    if (const auto loss = accuracy_loss(before, after)) {
      result.verdict = std::min(result.verdict, Verdict::less_accurate);
      remark(*loss);
    }
    return result;
  }

  /// True if it is slower only on the host.
  bool judge_speed(CaseComparison& result) const {
    const CaseRecord& before = *result.baseline;
    const CaseRecord& after = *result.candidate;
    const double threshold = after.threshold.value_or(before.threshold.value_or(options_.threshold));
    result.ratio = ratio_of(*before.timing, *after.timing, timed_pairs_);
    result.verdict = options_.across_devices ? Verdict::unjudged : speed_verdict(*result.ratio, threshold);
    if (options_.across_devices) return false;
    const std::optional<Ratio> with_host = ratio_with_host_of(*before.timing, *after.timing, timed_pairs_);
    const bool waits_for_host = with_host && with_host->low > 1 + threshold && result.verdict > Verdict::slower;
    if (waits_for_host) {
      result.ratio = with_host;
      result.verdict = Verdict::slower;
    }
    if (result.verdict == Verdict::slower)
      result.slowdown = explain_slowdown(before, after, candidate_.environment.device, waits_for_host);
    return waits_for_host;
  }

  [[nodiscard]] std::optional<std::string> input_difference(const CasePair& pair) const {
    if (const auto param = changed_param(*pair.baseline, *pair.candidate))
      return fmt::format("a default differs: {}; set it in the config", *param);
    Hashes inputs = pair.candidate->hashes;
    std::erase_if(inputs, [](const auto& entry) { return entry.first.starts_with("expect."); });
    const auto tensor = pair.baseline->changed_tensor(inputs);
    const StoredExperiment* before = baseline_.experiment_of(*pair.baseline);
    const StoredExperiment* after = candidate_.experiment_of(*pair.candidate);
    // Where the hashes agree, another seed drew nothing.
    if (before && after && before->seed != after->seed && (tensor || inputs.empty() || pair.baseline->hashes.empty())) {
      return fmt::format("the seed differs: {}, then {}{}", before->seed, after->seed,
                         tensor ? ", and with it the input " + *tensor : "");
    }
    return tensor ? std::optional(fmt::format("the input {} differs, by its hash", *tensor)) : std::nullopt;
  }

  [[nodiscard]] std::string tolerance_change(const CasePair& pair) const {
    const StoredExperiment* before = baseline_.experiment_of(*pair.baseline);
    const StoredExperiment* after = candidate_.experiment_of(*pair.candidate);
    if (!before || !after || before->tolerance.text == after->tolerance.text) return "";
    const auto text = [](const Verbatim& tolerance) { return tolerance.empty() ? "the op's own" : tolerance.text; };
    return fmt::format("the tolerance differs: {}, then {}", text(before->tolerance), text(after->tolerance));
  }

  const Report& baseline_;
  const Report& candidate_;
  CompareOptions options_;
  std::size_t timed_pairs_;
};

void add_notes(const Report& baseline, const Report& candidate, Comparison& comparison) {
  const auto note = [&](std::string text, Exit exit = Exit::ok) {
    comparison.notes.push_back(std::move(text));
    comparison.exit = graver(comparison.exit, exit);
  };
  std::set<double> thresholds;
  for (const Report* side : {&baseline, &candidate}) {
    if (!side->complete) note(side->label() + " is incomplete.", Exit::incomparable);
    for (const CaseRecord& record : side->cases) thresholds.insert(record.threshold.value_or(0));
  }
  // A variant that the baseline did run is missing, which its own row says.
  if (std::ranges::count(comparison.cases, Verdict::missing, &CaseComparison::verdict) == 0) {
    for (const std::string& line : candidate.omissions()) note(line, Exit::machine);
  }
  if (!comparison.shares_a_case()) {
    note("The reports have no case in common.", Exit::incomparable);
  } else if (candidate.asks_for_timing() && std::ranges::none_of(comparison.cases, &CasePair::both_timed)) {
    note("Timing was asked for, but no case was timed on both sides.", Exit::incomparable);
  }
  if (const auto warning = thresholds.empty() ? std::nullopt : threshold_warning(*thresholds.rbegin()))
    note("Warning: " + *warning + ".");
  for (const auto later = candidate.versions(); const auto& [what, version] : baseline.versions()) {
    const auto other = later.find(what);
    if (other != later.end() && other->second != version)
      note(fmt::format("The {} differs: {}, then {}.", what, version, other->second));
  }
  if (std::ranges::any_of(comparison.cases, [](const auto& pair) { return pair.ratio && pair.ratio->assumed_noise; })) {
    note(
        fmt::format("With one or two processes a side, the noise between processes is assumed to be {}; "
                    "`run --repeat 5` measures it.",
                    percent_text(assumed_process_noise)));
  }
  if (!candidate.ran_on_gpu()) note(no_gpu_notice);
}

}  // namespace

Exit CaseComparison::exit() const {
  if (verdict <= Verdict::cant_judge) return candidate->exit();
  if (verdict <= Verdict::less_accurate) return Exit::regression;
  if (verdict <= Verdict::other_inputs) return Exit::incomparable;
  return verdict == Verdict::too_noisy ? Exit::noisy : Exit::ok;
}

std::vector<std::string> CaseComparison::notes() const {
  std::vector<std::string> all{slowdown.cause, detail};
  std::ranges::copy(slowdown.evidence, std::back_inserter(all));
  std::erase(all, "");
  return all;
}

std::string CaseComparison::ratio_text() const {
  const auto figure = [](double value) {
    return value < 1000 ? fmt::format("{:.3f}", value) : fmt::format("{:.0e}", value);
  };
  return ratio ? fmt::format("{} ({} to {})", figure(ratio->value), figure(ratio->low), figure(ratio->high)) : "";
}

bool Comparison::shares_a_case() const {
  return std::ranges::any_of(cases, [](const CaseComparison& pair) { return pair.baseline && pair.candidate; });
}

std::string Comparison::tally() const {
  std::map<Verdict, int> counts;
  for (const CaseComparison& pair : cases) ++counts[pair.verdict];
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [verdict, count] : counts) {
    parts.push_back(
        fmt::format("{} {}", count, verdict == Verdict::unjudged ? "shown without a speed verdict" : name_of(verdict)));
  }
  return parts.empty() ? "no cases" : join(parts);
}

std::optional<std::string> obstacle_to_judging(const Report& baseline, const Report& candidate) {
  return obstacle_in(baseline, candidate, pair_up(baseline, candidate));
}

Comparison compare(const Report& baseline, const Report& candidate, const CompareOptions& options) {
  const std::vector<CasePair> pairs = pair_up(baseline, candidate);
  if (const auto obstacle = options.across_devices ? std::nullopt : obstacle_in(baseline, candidate, pairs)) {
    throw incomparable("can't compare {} with {}, as {}; --across-devices shows them side by side",
                       baseline.file.string(), candidate.file.string(), *obstacle);
  }
  const Judge judge(baseline, candidate, options, std::ranges::count_if(pairs, &CasePair::both_timed));
  Comparison comparison;
  for (const CasePair& pair : pairs)
    comparison.exit = graver(comparison.exit, comparison.cases.emplace_back(judge(pair)).exit());
  add_notes(baseline, candidate, comparison);
  return comparison;
}

std::string time_or_status(const CaseRecord* record) {
  if (!record) return "";
  return record->timing ? duration_text(record->timing->median_ns) : record->status_text();
}

std::optional<std::string> threshold_warning(std::optional<double> threshold) {
  if (threshold < 1) return std::nullopt;
  return fmt::format("the config's threshold of {0} lets a slowdown of {1}% pass; for {0}%, write {2}", *threshold,
                     100 * *threshold, *threshold / 100);
}

}  // namespace assay
