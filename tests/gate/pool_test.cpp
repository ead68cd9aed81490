// The gate's error rates, by resampling the medians that a real GPU gave. docs/performance.md has the method.

#include <numeric>
#include "assay/op.hpp"
#include "harness/compare/gate.hpp"
#include "harness/report/report_reader.hpp"
#include "tests/support/sandbox.hpp"

namespace assay::test {
namespace {

class GatePool : public testing::Test {
 protected:
  static constexpr int gates = 1000;
  static constexpr CompareOptions options{.threshold = 0.03};

  /// A process keeps all its cases' times, so that what they share, such as a slow clock, stays shared.
  std::map<Exit, int> exits(bool slowed) {
    std::map<Exit, int> counts;
    std::vector<std::size_t> order(slowed_.process_medians_ns.size());
    std::iota(order.begin(), order.end(), 0);
    for (int gate = 0; gate < gates; ++gate) {
      std::int64_t drawn = 0;
      GateReports sides{without_times(), without_times()};
      const auto measure = [&](Side side, int processes, const Words& ids) {
        std::swap(order.at(drawn), order.at(random_.integer(drawn, std::ssize(order) - 1)));
        const std::size_t process = order[drawn++];
        Report& results = side == Side::baseline ? sides.baseline : sides.candidate;
        for (std::size_t i = 0; CaseRecord & result : results.cases) {
          const TimingRecord& recorded = *pool_.cases[i++].timing;
          if (processes > 1 && std::ranges::find(ids, result.id) == ids.end()) continue;
          const bool swapped = slowed && side == Side::candidate && result.variant == "paced";
          result.timing->process_medians_ns.push_back((swapped ? slowed_ : recorded).process_medians_ns.at(process));
        }
        return [&results] { return results; };
      };
      const GateReports results = run_gate(measure, options, default_max_gate_processes);
      ++counts[compare(results.baseline, results.candidate, options).exit];
      processes_ += drawn;
    }
    std::cout << "Of " << gates << " gates, " << counts[Exit::regression] << " found a regression and "
              << counts[Exit::noisy] << " were too noisy, with " << static_cast<double>(processes_) / gates
              << " processes on average\n";
    return counts;
  }

 private:
  [[nodiscard]] Report without_times() const {
    Report results = pool_;
    results.cases.pop_back();
    for (CaseRecord& result : results.cases) result.timing = TimingRecord();
    return results;
  }

  Report pool_ = read_report(installed("share/assay/gate/pool.json"));
  TimingRecord slowed_ = pool_.cases.at(20).timing.value();
  Random random_{1};
  std::int64_t processes_ = 0;
};

TEST_F(GatePool, IdenticalCodeRarelyRaisesAnAlarm) {
  std::map<Exit, int> counts = exits(false);
  EXPECT_LE(counts[Exit::regression], gates / 100);
  EXPECT_LE(counts[Exit::noisy], gates * 5 / 100);
}

TEST_F(GatePool, ASlowdownOfSixPercentIsCaught) { EXPECT_GE(exits(true)[Exit::regression], gates * 95 / 100); }

}  // namespace
}  // namespace assay::test
