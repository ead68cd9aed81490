// Plugins and surroundings that interfere with the driver's processes.

#include <csignal>
#include <thread>

#include "tests/support/scripted.hpp"

namespace assay::test {
namespace {

class Processes : public Scripted {
 protected:
  [[nodiscard]] Words waiting_run(const std::string& config) const {
    return {program(), "run", config, "--device", "cpu", "--plugin", build("plugin.so", "wait")};
  }
};

TEST_F(Processes, APluginThatExitsIsNamedAndIsNoPass) {
  for (const char* script : {"exit_on_load", "quick_exit_on_load", "exit_on_declare"}) {
    for (const Outcome& outcome : {run_with(script, "untimed.json"), gate_with("", script)}) {
      EXPECT_NE(outcome.exit, 0) << script;
      EXPECT_THAT(outcome.err, testing::ContainsRegex("(plugin|after)\\.so")) << script;
    }
  }
}

TEST_F(Processes, EveryWorkerRunsTheBuildThatWasChecked) {
  Words command = waiting_run("timed.json");
  command.insert(command.end(), {"--repeat", "3"});
  Process driver(command, path(""));
  ASSERT_GT(waiting_worker(), 0);
  build("plugin.so", "crash");
  write("go", "");
  EXPECT_THAT(driver.wait(), Exits(0));
  EXPECT_EQ(only_case().at("timing").at("process_medians_ns").size(), 3U);
}

TEST_F(Processes, ResumingRunsAgainWhatASignalEnded) {
  for (const int signal : {SIGTERM, SIGKILL, SIGHUP}) {
    for (const char* file : {"go", "waiting"}) std::filesystem::remove(path(file));
    Process driver(waiting_run("untimed.json"), path(""));
    kill(waiting_worker(), signal);
    EXPECT_THAT(driver.wait(), Not(Exits(0)));
    write("go", "");
    EXPECT_THAT(run_with("wait", "untimed.json", {"--resume"}), ExitsSaying(0, "1 passed")) << signal;
  }
}

TEST_F(Processes, ResumingKeepsACrashOfTheVariantsOwn) {
  ASSERT_THAT(run_with("crash", "untimed.json"), Exits(1));
  const Json before = only_case();
  EXPECT_THAT(run_with("crash", "untimed.json", {"--resume"}), Exits(1));
  EXPECT_EQ(only_case(), before);
}

TEST_F(Processes, ClosedStandardStreamsCostNoCase) {
  for (const std::string closing : {">&-", "<&- >&- 2>&-"}) {
    EXPECT_THAT(execute({"sh", "-c", R"("$0" run untimed.json --device cpu --plugin "$1" )" + closing, program(),
                         build("plugin.so")}),
                Exits(0));
    EXPECT_EQ(only_case().at("status"), "pass");
  }
}

TEST_F(Processes, TimeSpentSuspendedIsNoTimeOut) {
  write(
      "brief.json",
      R"({"timeout_seconds": 2, "timing": {"enabled": false}, "experiments": [{"op": "twice", "variants": "mine"}]})");
  Process driver(waiting_run("brief.json"), path(""));
  const std::array both{driver.pid(), waiting_worker()};
  for (const pid_t pid : both) kill(pid, SIGSTOP);
  std::this_thread::sleep_for(std::chrono::seconds(3));
  for (const pid_t pid : both) kill(pid, SIGCONT);
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  write("go", "");
  EXPECT_THAT(driver.wait(), ExitsSaying(0, "1 passed"));
}

TEST_F(Processes, AForkedChildEndsWithItsWorkerAndHidesNoCrash) {
  EXPECT_THAT(run_with("fork crash", "untimed.json"), Exits(1));
  EXPECT_EQ(only_case().at("status"), "error");
  EXPECT_TRUE(eventually([this] { return !is_running(std::stoi(read("child"))); }));
}

TEST_F(Processes, APluginsPrintsStayOutOfJson) {
  const Outcome outcome = assay({"list", "--json", "--plugin", build("plugin.so", "print")});
  EXPECT_TRUE(Json::accept(outcome.out));
  EXPECT_THAT(outcome.err, HasSubstr("hello"));
}

TEST_F(Processes, AFilterAnswersAtOnceOrIsRefused) {
  EXPECT_THAT(run_with("", "untimed.json", {"--filter", R"(^twice:f\d+:(?!train).*(mine|yours)$)"}), Exits(0));
  for (const std::string& filter : Words{"(.+)+:tuned", "(a*)*{9999}", "((.*)*)*\\1[^:]{99}", std::string(3000, '(')})
    EXPECT_THAT(run_with("", "untimed.json", {"--filter", filter}), Exits(2)) << filter;
}

}  // namespace
}  // namespace assay::test
