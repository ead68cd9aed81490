#include "harness/judge/judgement.hpp"

#include <fmt/format.h>

#include "harness/support/text.hpp"

namespace assay {

std::string Speedup::text() const {
  if (!timing) return fmt::format("the {} has no time: {}", over, reason);
  return fmt::format("{:.3g} times as fast as the {} ({:.3g} to {:.3g}), which takes {}", value, over, low, high,
                     duration_text(timing->median_ns));
}

std::string Judgement::suite_verdict() const { return !suite_passes ? "none" : *suite_passes ? "pass" : "fail"; }

std::vector<std::string> Judgement::notes() const {
  std::vector<std::string> lines{
      fmt::format("{}'s verdict: {}{}{}", suite, suite_verdict(), suite_reason.empty() ? "" : "; ", suite_reason)};
  if (!difference.empty()) lines.push_back(difference);
  for (const Speedup& speedup : speedups) lines.push_back(speedup.text());
  return lines;
}

}  // namespace assay
