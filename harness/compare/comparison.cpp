#include "harness/compare/comparison.hpp"

#include "harness/support/text.hpp"

namespace assay {
namespace {

std::string without_mode(const CaseResult& result) {
  const bool has_mode =
      !result.id.ends_with(":" + result.variant) && (result.id.ends_with(":hot") || result.id.ends_with(":graph"));
  return has_mode ? result.id.substr(0, result.id.rfind(':')) : result.id;
}

/// By id, and what is left over by id without its mode.
std::vector<CaseComparison> pair_up(const Results& baseline, const Results& candidate) {
  std::vector<CaseComparison> pairs;
  pairs.reserve(baseline.cases.size());
  for (const CaseResult& result : baseline.cases) pairs.push_back({&result});
  std::vector<const CaseResult*> left;
  left.reserve(candidate.cases.size());
  for (const CaseResult& result : candidate.cases) left.push_back(&result);
  for (const bool exactly : {true, false}) {
    const auto key = [&](const CaseResult* result) { return exactly ? result->id : without_mode(*result); };
    std::unordered_map<std::string, CaseComparison*> waiting;
    for (CaseComparison& pair : pairs) {
      if (!pair.candidate) waiting.emplace(key(pair.baseline), &pair);
    }
    std::erase_if(left, [&](const CaseResult* result) {
      const auto match = waiting.extract(key(result));
      if (match) match.mapped()->candidate = result;
      return !match.empty();
    });
  }
  for (const CaseResult* result : left) pairs.push_back({nullptr, result});
  const auto never_ran = [](const CaseResult* result) { return !result || result->status == "skipped"; };
  std::erase_if(pairs,
                [&](const CaseComparison& pair) { return never_ran(pair.baseline) && never_ran(pair.candidate); });
  return pairs;
}

bool both_timed(const CaseComparison& pair) {
  return pair.baseline && pair.candidate && pair.baseline->timing && pair.candidate->timing;
}

/// Below the floor, a few roundings that fall differently can multiply an error by chance.
std::optional<std::string> accuracy_loss(const CaseResult& baseline, const CaseResult& candidate) {
  constexpr double growth = 4;
  constexpr double floor = 0.15;
  for (const char* check : {"tolerance", "gradient"}) {
    if (!baseline.accuracy.contains(check) || !candidate.accuracy.contains(check)) continue;
    const Accuracy& before = baseline.accuracy.at(check);
    const Accuracy& after = candidate.accuracy.at(check);
    const bool only_the_bound_moved = after.max_abs_error && after.max_abs_error == before.max_abs_error;
    if (after.share_of_bound <= std::max(floor, growth * before.share_of_bound) || only_the_bound_moved) continue;
    return fmt::format("{}: the error grew from {} to {} of its bound", check, percent_text(before.share_of_bound),
                       percent_text(after.share_of_bound));
  }
  return std::nullopt;
}

Verdict speed_verdict(const Ratio& ratio, double threshold) {
  if (ratio.low > 1 + threshold) return Verdict::slower;
  if (ratio.high < 1 / (1 + threshold)) return Verdict::faster;
  return ratio.high <= 1 + threshold ? Verdict::same : Verdict::too_noisy;
}

std::pair<Verdict, std::string> judge(const CaseComparison& pair, const CompareOptions& options) {
  if (!pair.candidate) return {Verdict::missing, ""};
  const CaseResult& candidate = *pair.candidate;
  if (candidate.failed()) return {Verdict::wrong, candidate.reason};
  if (!candidate.passed()) return {Verdict::missing, "skipped: " + candidate.reason};
  if (!pair.baseline) return {Verdict::added, ""};
  const CaseResult& baseline = *pair.baseline;
  if (!baseline.passed()) return {Verdict::added, "it didn't pass in the baseline"};

  Verdict speed = options.across_devices ? Verdict::unjudged : Verdict::same;
  if (pair.ratio && !options.across_devices) {
    speed = speed_verdict(*pair.ratio, candidate.threshold.value_or(baseline.threshold.value_or(options.threshold)));
  }
  if (const auto loss = accuracy_loss(baseline, candidate)) return {std::min(speed, Verdict::less_accurate), *loss};
  if (baseline.timing && !candidate.timing) return {Verdict::missing, "only the baseline was timed"};
  if (candidate.timing && !baseline.timing) return {Verdict::added, "the baseline wasn't timed"};
  return {speed, ""};
}

void add_notes(const Results& baseline, const Results& candidate, Comparison& comparison) {
  const auto note = [&](std::string text, Exit exit = Exit::ok) {
    comparison.notes.push_back(std::move(text));
    comparison.exit = graver(comparison.exit, exit);
  };
  for (const Results* side : {&baseline, &candidate}) {
    if (!side->complete) note(side->file.string() + " is incomplete.", Exit::incomparable);
  }
  if (!comparison.shares_a_case()) note("The reports have no case in common.", Exit::incomparable);
  for (const auto& [what, version] : baseline.versions) {
    const auto other = candidate.versions.find(what);
    if (other == candidate.versions.end() || other->second == version) continue;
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

std::string_view name_of(Verdict verdict) {
  constexpr std::array names{"wrong", "slower", "less accurate", "missing", "too noisy", "faster", "new", "same", ""};
  return names.at(static_cast<std::size_t>(verdict));
}

Exit CaseComparison::exit() const {
  if (verdict == Verdict::wrong) return candidate->exit;
  if (verdict == Verdict::slower || verdict == Verdict::less_accurate) return Exit::regression;
  if (verdict == Verdict::missing) return Exit::incomparable;
  return verdict == Verdict::too_noisy ? Exit::noisy : Exit::ok;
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

std::optional<std::string> obstacle_to_judging(const Results& baseline, const Results& candidate) {
  if (baseline.device != candidate.device)
    return fmt::format("their devices differ: {} and {}", baseline.device, candidate.device);
  for (const CaseComparison& pair : pair_up(baseline, candidate)) {
    if (!both_timed(pair) || pair.baseline->timing->mode == pair.candidate->timing->mode) continue;
    return fmt::format("their timing modes differ: {} and {}", pair.baseline->timing->mode,
                       pair.candidate->timing->mode);
  }
  return std::nullopt;
}

Comparison compare(const Results& baseline, const Results& candidate, const CompareOptions& options) {
  if (const auto obstacle = options.across_devices ? std::nullopt : obstacle_to_judging(baseline, candidate)) {
    throw incomparable("can't compare {} with {}, as {}; --across-devices shows them side by side",
                       baseline.file.string(), candidate.file.string(), *obstacle);
  }
  Comparison comparison{pair_up(baseline, candidate), {}};
  const std::size_t timed = std::ranges::count_if(comparison.cases, both_timed);
  for (CaseComparison& pair : comparison.cases) {
    if (both_timed(pair)) pair.ratio = ratio_of(*pair.baseline->timing, *pair.candidate->timing, timed);
    std::tie(pair.verdict, pair.detail) = judge(pair, options);
    comparison.exit = graver(comparison.exit, pair.exit());
  }
  add_notes(baseline, candidate, comparison);
  return comparison;
}

std::string time_or_status(const CaseResult* result) {
  if (!result) return "";
  return result->timing ? duration_text(result->timing->median_ns) : result->status;
}

}  // namespace assay
