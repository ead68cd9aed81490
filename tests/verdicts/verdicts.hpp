#pragma once

#include <fmt/format.h>

#include "harness/support/text.hpp"
#include "tests/support/gpu.hpp"

namespace assay::test {

/// One variant on one experiment, and what must become of it.
struct Trial {
  std::string op;
  std::string variant;
  std::string settings;  ///< Further members of the experiment
  /// Empty if every case must pass. Otherwise a case must fail whose id and reason, in that order, contain these
  std::string failing_id, reason;

  [[nodiscard]] bool must_pass() const { return failing_id.empty() && reason.empty(); }
};

/// Runs the trials in one config, and holds each to its verdict. `variant_of` adds a device's prefix.
template <class Test, class Run>
void expect_verdicts(const Test& test, const std::vector<Trial>& trials, Run run) {
  Words experiments;
  for (const Trial& trial : trials) {
    experiments.push_back(fmt::format(R"({{"name": "{}", "op": "{}", "variants": "{}"{}{}}})", experiments.size(), trial.op,
                                      test(trial.variant), trial.settings.empty() ? "" : ", ", trial.settings));
  }
  const Json cases = run(join(experiments));
  for (std::size_t index = 0; const Trial& trial : trials) {
    SCOPED_TRACE(experiments[index]);
    Words failures;
    int ran = 0;
    for (const Json& entry : cases) {
      if (entry.at("name") != std::to_string(index) || entry.at("status") == "skipped") continue;
      ++ran;
      if (entry.at("status") != "pass") failures.push_back(entry.at("id").get<std::string>() + " " + entry.at("reason").get<std::string>());
    }
    ++index;
    EXPECT_GT(ran, 0);
    if (trial.must_pass()) {
      EXPECT_THAT(failures, testing::IsEmpty());
    } else {
      EXPECT_THAT(failures, testing::Contains(testing::AllOf(HasSubstr(trial.failing_id), HasSubstr(trial.reason))));
    }
  }
}

}  // namespace assay::test
