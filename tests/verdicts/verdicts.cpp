#include "tests/verdicts/verdicts.hpp"

#include <fmt/format.h>

#include "harness/support/text.hpp"

namespace assay::test {

Outcome Verdicts::judge(const std::string& experiments, Words more) const {
  more.insert(more.end(), {"--plugin", installed("lib/lib" + plugin_ + ".so")});
  return run(experiments, more);
}

void Verdicts::expect_verdicts(const std::vector<Trial>& trials, const std::string& device) const {
  Words experiments;
  for (const Trial& trial : trials) {
    experiments.push_back(fmt::format(R"({{"name": "{}", "op": "{}", "variants": "{}{}", {}}})", experiments.size(),
                                      trial.op, device == "cpu" ? "cpu_" : "", trial.variant, trial.settings));
  }
  const Outcome outcome = judge(join(experiments), {"--device", device});
  ASSERT_LE(outcome.exit, 1) << outcome.out << outcome.err;
  std::vector<Words> failures(trials.size());
  std::vector<int> ran(trials.size());
  for (const Json cases = report().at("cases"); const Json& entry : cases) {
    const int index = std::stoi(entry.at("name").get<std::string>());
    if (entry.at("status") == "skipped") continue;
    ++ran[index];
    if (entry.at("status") != "pass")
      failures[index].push_back(json_text(entry.at("id")) + entry.at("reason").get<std::string>());
  }
  for (std::size_t index = 0; index < trials.size(); ++index) {
    const auto is_the_failure = [&](const std::string& text) {
      return std::ranges::all_of(trials[index].failure,
                                 [&](const auto& part) { return text.find(part) != std::string::npos; });
    };
    EXPECT_GT(ran[index], 0) << experiments[index];
    EXPECT_EQ(std::ranges::any_of(failures[index], is_the_failure), !trials[index].failure.empty())
        << experiments[index] << "\n"
        << join(failures[index], "\n");
  }
}

}  // namespace assay::test
