#include <csignal>

#include "tests/support/gpu.hpp"

namespace assay::test {
namespace {

class Isolation : public Sandbox {
 protected:
  /// Sends `signal` to a run whose second case hangs, and expects its worker to go too.
  void interrupt(int signal) const {
    configure(R"({"op": "cube", "passes": "forward", "variants": ["cpu_right", "cpu_endless_loop", "cpu"],
                  "timeout_seconds": 3})");
    Process driver({program(), "run", "config.json", "--device", "cpu"}, path(""));
    ASSERT_TRUE(eventually([&] { return exists(path("assay-report.json")) && report().at("cases").size() == 1; }));
    const std::vector<pid_t> workers = driver.children();
    ASSERT_EQ(workers.size(), 1U);
    kill(driver.pid(), signal);
    EXPECT_THAT(driver.wait(), Exits(128 + signal));
    EXPECT_TRUE(eventually([&] { return !is_running(workers[0]); }));
    EXPECT_EQ(report().at("complete"), false);
  }
};

TEST_F(Isolation, AKilledRunLeavesAValidReportThatResumeFinishes) {
  interrupt(SIGKILL);
  const Json first = only_case();
  EXPECT_THAT(assay({"run", "config.json", "--device", "cpu", "--resume"}), Exits(1));
  EXPECT_EQ(report().at("complete"), true);
  EXPECT_THAT(each(report(), "status"), ElementsAre("pass", "timeout", "pass"));
  EXPECT_EQ(report().at("cases").at(0), first);
}

TEST_F(Isolation, AnInterruptedRunTakesItsWorkerWithIt) {
  interrupt(SIGINT);
  EXPECT_EQ(only_case().at("status"), "pass");
}

TEST_F(Isolation, ResumeRefusesAReportOfOtherSettings) {
  ASSERT_THAT(run(R"({"op": "hinge"})"), Exits(0));
  const std::string earlier = read("assay-report.json");
  const Words resume{"--device", "cpu", "--resume"};
  EXPECT_THAT(run(R"({"op": "hinge", "seed": 9})", resume), ExitsSaying(2, "have changed"));
  EXPECT_THAT(run(R"({"op": "accumulate"})", resume), ExitsSaying(2, "not in this run"));
  EXPECT_EQ(read("assay-report.json"), earlier);
}

TEST_F(Isolation, AnExceptionCostsOneCase) {
  EXPECT_THAT(run(R"({"op": "cube", "passes": "forward", "variants": ["cpu_throws", "cpu"]})"),
              ExitsSaying(1, "no such luck"));
  EXPECT_THAT(each(report(), "status"), ElementsAre("error", "pass"));
}

}  // namespace
}  // namespace assay::test
