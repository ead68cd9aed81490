#include "harness/report/tuning.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/support/text.hpp"

namespace assay {

const Attempt* Tuning::winner() const {
  const auto found = std::ranges::find(attempts, Attempt::Outcome::winner, &Attempt::outcome);
  return found == attempts.end() || !found->median_ns ? nullptr : &*found;
}

const Attempt* Tuning::find(const Params& configuration) const {
  const auto found = std::ranges::find(attempts, configuration, &Attempt::configuration);
  return found == attempts.end() ? nullptr : &*found;
}

std::vector<std::string> Tuning::notes() const {
  constexpr std::size_t max_named = 3;
  std::vector<std::string> lines;
  const auto name_some = [&](Attempt::Outcome outcome, const char* opening) {
    std::size_t count = 0;
    for (const Attempt& each : attempts) {
      if (each.outcome != outcome || ++count > max_named) continue;
      lines.push_back(fmt::format("{} {}: {:.160}", opening, configuration_text(each.configuration),
                                  each.reason.empty() ? duration_text(each.median_ns.value_or(0)) : each.reason));
    }
    if (count > max_named) lines.push_back(fmt::format("{} {} more", opening, count - max_named));
  };
  name_some(Attempt::Outcome::tie, "a tie with");
  name_some(Attempt::Outcome::failed, "warning: it fails with");
  std::string summary = fmt::format("tried {} of {} configurations", attempts.size(), configurations);
  const Attempt* best = winner();
  if (best != nullptr && best != attempts.data() && attempts.front().is_in_the_running())
    summary += "; the default takes " + duration_text(attempts.front().median_ns.value_or(0));
  if (attempts.size() < configurations) summary += "; --resume goes on";
  lines.push_back(summary);
  return lines;
}

std::string configuration_text(const Params& configuration) {
  std::vector<std::string> words;
  for (const auto& entry : configuration)
    std::visit([&](const auto& value) { words.push_back(fmt::format("{}={}", entry.first, value)); }, entry.second);
  return join(words, " ");
}

}  // namespace assay
