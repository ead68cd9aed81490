// `run --commit` and `history`, as users call them.

#include <fstream>

#include "tests/support/reports.hpp"

namespace assay::test {
namespace {

class CommitHistory : public Sandbox {
 protected:
  /// The files' names run against time, which must not matter.
  void store(int commit, const std::vector<Json>& cases, const std::string& device = "Card A") const {
    Json content = report_with(cases, device);
    content["subject"] = {{"commit", fmt::format("c{}", commit)},
                          {"time", fmt::format("2026-01-01T12:{:02}:00Z", commit)}};
    write(fmt::format("store/{}-{}.json", 100 - commit, device), json_text(content));
  }

  void store_times(const std::function<double(int)>& time_at) const {
    for (int commit = 0; commit < commits; ++commit)
      store(commit, {timed_case("n", time_at(commit) * (1 + 0.001 * (commit * 7 % 5 - 2)))});
  }

  [[nodiscard]] Json changes() const { return Json::parse(assay({"history", "store", "--json"}).out).at("changes"); }

  static constexpr int commits = 40;
};

TEST_F(CommitHistory, NamesTheFirstCommitOfAStepThatStands) {
  store_times([](int commit) { return commit < 23 ? 50'000 : 51'500; });
  EXPECT_THAT(assay({"history", "store"}), ExitsSaying(4, "a step at c23: the time went from 50"));
  EXPECT_THAT(assay({"history", "store", "--since", "c23"}), ExitsSaying(0, "Flat"));
  EXPECT_THAT(assay({"history", "store", "--threshold", "0.05"}), Exits(0));
  EXPECT_THAT(assay({"history", "store", "--since", "other"}), ExitsSaying(2, "other"));
}

TEST_F(CommitHistory, AStepThatWasUndoneIsShownButPasses) {
  store_times([](int commit) { return commit >= 10 && commit < 20 ? 55'000 : 50'000; });
  EXPECT_THAT(assay({"history", "store"}), ExitsSaying(0, "no longer stands"));
  EXPECT_EQ(each({{"cases", changes()}}, "first_commit"), (Words{"c10", "c20"}));
}

TEST_F(CommitHistory, FindsADriftThatNoGateWould) {
  store_times([](int commit) { return 50'000 * (1 + 0.001 * commit); });
  EXPECT_THAT(assay({"history", "store"}), ExitsSaying(4, "a drift from"));
  EXPECT_NEAR(changes().at(0).at("ratio").get<double>(), 1.039, 0.003);
}

TEST_F(CommitHistory, ASpikeIsNoStepButASlowNewestCommitIs) {
  store_times([](int commit) { return commit == 12 ? 52'000 : 50'000; });
  EXPECT_THAT(assay({"history", "store"}), ExitsSaying(0, "Flat"));
  store(commits, {timed_case("n", 56'000)});
  EXPECT_THAT(assay({"history", "store"}), ExitsSaying(4, "a step at c40"));
}

TEST_F(CommitHistory, NoMissingKilledOrUnjudgedRunIsARecovery) {
  store_times([](int commit) { return commit < 20 ? 50'000 : 75'000; });
  Json out_of_memory = case_with("n", "error");
  out_of_memory["blame"] = "machine";
  for (const auto& [newest, exit] : {std::pair{out_of_memory, 3},
                                     {case_with("n", "cant_judge"), 3},
                                     {case_with("n", "skipped"), 4},
                                     {case_with("n", "pass"), 4},
                                     {timed_case("another", 1000), 4}}) {
    store(commits, {newest, timed_case("other", 1000)});
    EXPECT_THAT(assay({"history", "store"}), ExitsSaying(exit, "Regressions that stand: 1")) << newest;
  }
  store(commits + 1, {timed_case("other", 1000)});
  EXPECT_THAT(assay({"history", "store"}), ExitsSaying(0, "no longer stands"));  // It has left the suite
}

TEST_F(CommitHistory, AnUnfinishedNewestRunIsNoPassUntilItIsRunAgain) {
  store_times([](int /*commit*/) { return 50'000; });
  Json killed = report("store/61-Card A.json");
  killed["subject"] = {{"commit", fmt::format("c{}", commits)}, {"time", "2026-01-01T12:40:00Z"}};
  Json shard = killed;
  shard["shard"] = {{"index", 1}, {"count", 2}, {"suite", "s"}};
  write("store/newest.json", json_text(shard));
  EXPECT_THAT(assay({"history", "store"}), ExitsSaying(6, "only 1 of the 2 shards"));
  killed["complete"] = false;
  write("store/newest.json", json_text(killed));
  EXPECT_THAT(assay({"history", "store"}), ExitsSaying(6, "is incomplete"));
  store(commits, {timed_case("n", 50'000)});
  EXPECT_THAT(assay({"history", "store"}), Exits(0));
  EXPECT_THAT(execute({"sh", "-c", R"("$0" history store >/dev/full)", program()}), Exits(3));
  write("store/undated.json", json_text(report_with({timed_case("n", 50'000)})));
  EXPECT_THAT(assay({"history", "store"}), ExitsSaying(6, "has no subject"));
}

TEST_F(CommitHistory, NoShortOrSpikySeriesHidesALargeStep) {
  std::vector<double> spiky(40, 1);
  spiky[5] = 3;
  spiky.back() = 2;
  const std::vector<std::vector<double>> rising{{1, 1, 2, 4},
                                                {1, 2, 4, 8},
                                                {1, 1.3, 1, 1.3, 2.6},
                                                spiky,
                                                {1, 2, 4, 8, 16, 32, 64, 128, 256, 512},
                                                {1, 1.5, 1, 1.5, 1, 1.5, 1, 1.5, 1, 1.5, 1, 3}};
  for (const std::vector<double>& times : rising) {
    std::filesystem::remove_all(path("store"));
    for (int commit = 0; const double time : times) store(commit++, {timed_case("n", 1e5 * time)});
    EXPECT_THAT(assay({"history", "store"}), testing::AnyOf(Exits(4), Exits(5))) << testing::PrintToString(times);
  }
}

TEST_F(CommitHistory, APageOfTenThousandReportsFitsInLittleMemoryOrIsRefused) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the sanitizer needs all of the address space";
#endif
  std::vector<Json> cases;
  cases.reserve(10);
  for (int i = 0; i < 10; ++i) cases.push_back(timed_case(std::to_string(i), 1e5));
  Json content = report_with(cases);
  std::filesystem::create_directory(path("store"));
  for (int commit = 0; commit < 10'000; ++commit) {
    content["subject"] = {{"commit", std::to_string(commit)}, {"time", "2026-01-01"}};
    std::ofstream(path(fmt::format("store/{}.json", commit))) << content;
  }
  const auto export_within = [&](const char* kilobytes) {
    return execute({"sh", "-c", R"(ulimit -d "$1"; OMP_NUM_THREADS=2 "$0" export store --format html --out page.html)",
                    program(), kilobytes});
  };
  EXPECT_THAT(export_within("300000"), Exits(0));
  // With cuBLAS, the program needs more than the first of these to start at all.
  for (const char* kilobytes : {"50000", "150000"}) {
    EXPECT_THAT(export_within(kilobytes), testing::AnyOf(Exits(0), ExitsSaying(3, "out of host memory"),
                                                         ExitsSaying(127, "loading shared libraries")));
  }
}

TEST_F(CommitHistory, KeepsCardsModesAndChangedDefaultsApart) {
  for (int commit = 0; commit < commits; ++commit) {
    const bool is_late = commit >= 20;
    Json moved = timed_case("moved", is_late ? 9000 : 3000);
    moved["timing"]["mode"] = is_late ? "hot" : "cold";
    Json resized = timed_case("resized", is_late ? 9000 : 3000);
    resized["params"] = {{"tile", is_late ? 128 : 64}};
    store(commit, {moved, resized});
    store(commit, {timed_case("resized", 20'000)}, "Card B");
  }
  EXPECT_THAT(assay({"history", "store"}), ExitsSaying(0, "Flat, in 4 series over 40 commits"));
}

TEST_F(CommitHistory, FollowsAccuracyAndSaysWhatFailsNow) {
  for (int commit = 0; commit < commits; ++commit) {
    const double growth = commit < 7 ? 1 : 3;
    Json entry = case_with("n", commit == 30 ? "fail" : "pass");
    entry["checks"] = {{{"name", "tolerance"},
                        {"status", "pass"},
                        {"share_of_bound", 0.02 * growth},
                        {"max_abs_error", 1e-6 * growth}}};
    store(commit, {entry});
  }
  EXPECT_THAT(assay({"history", "store"}), ExitsSaying(4, "a step at c7: the error went from 1e-06 to 3e-06"));
  store(commits, {case_with("n", "fail")});
  EXPECT_THAT(assay({"history", "store"}), ExitsSaying(1, "fails on Card A at c40"));
}

TEST_F(CommitHistory, OrdersByTheInstantOrElseAsGiven) {
  const auto report_at = [&](const Path& file, double time, const std::string& instant) {
    Json content = report_with({timed_case("n", time)});
    if (!instant.empty()) content["subject"] = {{"commit", file.stem()}, {"time", instant}};
    write(file, json_text(content));
  };
  report_at("fast.json", 50'000, "2026-03-01T13:00:00+02:00");
  report_at("slow.json", 90'000, "2026-03-01T11:00:00.5Z");
  EXPECT_THAT(assay({"history", "slow.json", "fast.json"}), ExitsSaying(4, "a step at slow"));
  report_at("fast.json", 50'000, "");
  EXPECT_THAT(assay({"history", "slow.json", "fast.json"}), ExitsSaying(0, "in the order given"));
  report_at("fast.json", 50'000, "01/03/2026");
  EXPECT_THAT(assay({"history", "slow.json", "fast.json"}), ExitsSaying(2, "fast.json: subject.time"));
}

TEST_F(CommitHistory, ARunRecordsItsCommitOrAnyLabel) {
  const std::string experiment = R"({"op": "cube", "variants": "cpu"})";
  ASSERT_THAT(run(experiment), Exits(0));
  EXPECT_FALSE(report().contains("subject"));

  const std::string when = "2025-06-07T08:09:10+02:00";
  ASSERT_THAT(execute({"git", "init", "--quiet"}), Exits(0));
  ASSERT_THAT(execute({"env", "GIT_COMMITTER_DATE=" + when, "git", "-c", "user.name=test", "-c",
                       "user.email=test@localhost", "commit", "--allow-empty", "--message", "empty"}),
              Exits(0));
  ASSERT_THAT(run(experiment), Exits(0));
  EXPECT_EQ(report().at("subject"),
            (Json{{"commit", execute({"git", "rev-parse", "HEAD"}).out.substr(0, 40)}, {"time", when}}));

  const std::string label = "--all $(touch ran)";
  ASSERT_THAT(run(experiment, {"--device", "cpu", "--commit=" + label}), Exits(0));
  EXPECT_EQ(report().at("subject").at("commit"), label);
  EXPECT_GT(report().at("subject").at("time"), when);
  EXPECT_FALSE(std::filesystem::exists(path("ran")));
  EXPECT_THAT(assay({"history", "assay-report.json"}), ExitsSaying(0, "Flat"));
}

}  // namespace
}  // namespace assay::test
