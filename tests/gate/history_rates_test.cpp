// The error rates of `history`, on series drawn from the medians that a real GPU gave. See docs/performance.md.

#include "assay/op.hpp"
#include "harness/compare/defaults.hpp"
#include "harness/history/history.hpp"
#include "harness/report/report_reader.hpp"
#include "tests/support/sandbox.hpp"

namespace assay::test {
namespace {

class HistoryPool : public testing::Test {
 protected:
  static constexpr int trials = 2100;
  static constexpr std::int64_t commits = 100;

  /// One process for each commit, of the pool's cases in turn.
  History drawn(int trial, const std::function<double(std::int64_t)>& factor_at) {
    const std::vector<double>& medians = pool_.cases[trial % pool_.cases.size()].timing.value().process_medians_ns;
    Timeline timeline{.commits = std::vector<Commit>(commits, {.versions = {{"", {}}}}),
                      .series = {{.is_current = true}}};
    for (std::int64_t commit = 0; commit < commits; ++commit) {
      const double time = medians[random_.integer(0, std::ssize(medians) - 1)] * factor_at(commit);
      timeline.series[0].points.push_back({.commit = static_cast<std::size_t>(commit), .logarithm = std::log(time)});
    }
    return history_of(std::move(timeline), default_history_threshold);
  }

  static int counted(const char* what, const std::function<bool(int)>& holds) {
    int count = 0;
    for (int trial = 0; trial < trials; ++trial) count += holds(trial) ? 1 : 0;
    std::cout << count << " of " << trials << " " << what << "\n";
    return count;
  }

  Random random_{1};

 private:
  Report pool_ = read_report(installed("share/assay/gate/pool.json"));
};

TEST_F(HistoryPool, AFlatSeriesRarelyRaisesAnAlarm) {
  const auto has_change = [&](int trial) { return !drawn(trial, [](std::int64_t) { return 1.0; }).findings.empty(); };
  EXPECT_LE(counted("flat series had a change", has_change), trials / 100);
}

TEST_F(HistoryPool, AStepOfThreePercentIsFoundWithinOneCommit) {
  const auto is_found = [&](int trial) {
    const std::int64_t first = random_.integer(1, commits - 1);
    const History history = drawn(trial, [&](std::int64_t commit) { return commit < first ? 1 : 1.03; });
    return history.exit() == Exit::regression && history.findings.size() == 1 &&
           history.findings[0].change.kind == Change::Kind::step &&
           std::abs(static_cast<std::int64_t>(history.findings[0].change.first) - first) <= 1;
  };
  EXPECT_GE(counted("steps were found", is_found), trials * 95 / 100);
}

TEST_F(HistoryPool, ADriftOfThreePercentIsFound) {
  const auto is_found = [&](int trial) {
    const History history = drawn(trial, [](std::int64_t commit) { return 1 + 0.0003 * static_cast<double>(commit); });
    return history.exit() == Exit::regression && history.findings[0].change.kind == Change::Kind::drift;
  };
  EXPECT_GE(counted("drifts were found", is_found), trials * 95 / 100);
}

}  // namespace
}  // namespace assay::test
