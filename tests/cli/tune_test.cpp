#include <fmt/format.h>

#include "harness/tune/promise.hpp"
#include "tests/support/gpu.hpp"

namespace assay::test {
namespace {

class Tune : public Sandbox {
 protected:
  void configure_tunable(const std::string& variant, const std::string& lengths, const std::string& more = "") const {
    write("config.json", fmt::format(R"({{"plugins": ["{}"], "timeout_seconds": 2, {}
        "timing": {{"min_samples": 3, "max_samples": 3, "max_seconds": 0.001}},
        "experiments": [{{"op": "tunable", "variants": "{}", "params": {{"n": {}}}}}]}})",
                                     installed("lib/libtunable.so"), more, variant, lengths));
  }

  [[nodiscard]] Outcome command(const char* name, Words more = {}) const {
    more.insert(more.begin(), {name, "config.json", "--device", "cpu"});
    return assay(std::move(more));
  }

  [[nodiscard]] Json attempts() const {
    return report("assay-tuning.json").at("cases").at(0).at("tuning").at("attempts");
  }

  /// The value of one tuning parameter in each entry.
  static std::vector<int> values(const Json& entries, const char* name) {
    std::vector<int> found;
    for (const Json& entry : entries) found.push_back(entry.at("configuration").at(name));
    return found;
  }
};

TEST_F(Tune, EachShapeGetsItsWinnerAndAllShareTheBestSingleOne) {
  configure_tunable("tiled", "[16, 64]", R"("tuning": "assay-winners.json",)");
  ASSERT_THAT(command("tune"), ExitsSaying(0, "the best single configuration is label=0 tile=32, which loses at most"));
  EXPECT_EQ(attempts().size(), 5U);
  const Json winners = report("assay-winners.json");
  EXPECT_THAT(values(winners.at("winners"), "tile"), ElementsAre(16, 64));
  EXPECT_THAT(values(winners.at("single"), "tile"), ElementsAre(32));
  EXPECT_GT(winners.at("single").at(0).at("worst_loss"), 0);

  configure_tunable("tiled", "[16, 64, 20]", R"("tuning": "assay-winners.json",)");
  ASSERT_THAT(command("run"), Exits(0));
  EXPECT_THAT(values(report().at("cases"), "tile"), ElementsAre(16, 64, 32));
  std::filesystem::remove(path("assay-winners.json"));
  EXPECT_THAT(assay({"replay", "assay-report.json", "tunable:f32:n=64:forward:tiled"}), ExitsSaying(0, "tile=64"));
  EXPECT_THAT(assay({"replay", "assay-tuning.json", "tunable:f32:n=16:forward:tiled"}), ExitsSaying(0, "tile=16"));
}

TEST_F(Tune, OnlyARightConfigurationWinsAndAFaultCostsOnlyItself) {
  configure_tunable("risky", "[17, 16]");
  ASSERT_THAT(command("tune"), ExitsSaying(0, "warning: it fails with fault=0: tolerance"));
  std::map<int, std::string> reasons;
  for (const Json& attempt : attempts()) reasons[attempt.at("configuration").at("fault")] = attempt.value("reason", "");
  EXPECT_THAT(reasons,
              ElementsAre(testing::Pair(0, HasSubstr("y[16] is 7")), testing::Pair(1, ""),
                          testing::Pair(2, HasSubstr("the worker")), testing::Pair(3, HasSubstr("too much shared")),
                          testing::Pair(4, HasSubstr("memory: ")), testing::Pair(5, HasSubstr("no call returned")),
                          testing::Pair(6, HasSubstr("memory: ")), testing::Pair(7, HasSubstr("y[16] is 7"))));
  EXPECT_THAT(values(report("assay-winners.json").at("winners"), "fault"), ElementsAre(1, 7));
  EXPECT_THAT(values(report("assay-winners.json").at("single"), "fault"), ElementsAre(1));
}

TEST_F(Tune, WithNothingRightItFailsAndWritesNoWinner) {
  configure_tunable("hopeless", "16");
  EXPECT_THAT(command("tune"), ExitsSaying(1, "tried 2 of 2"));
  EXPECT_FALSE(std::filesystem::exists(path("assay-winners.json")));
  EXPECT_THAT(command("tune", {"--resume"}), Exits(1));
  EXPECT_THAT(assay({"export", "assay-tuning.json", "--format", "winners"}), ExitsSaying(2, "no case has a winner"));
}

TEST_F(Tune, ABudgetEndsTheSearchAndResumingFinishesIt) {
  configure_tunable("vast", "16");
  ASSERT_THAT(command("tune", {"--budget", "0.001"}), ExitsSaying(0, "tried 1 of 40 configurations; --resume goes on"));
  ASSERT_THAT(command("tune", {"--resume"}), ExitsSaying(0, "with a=7 b=2"));
  const Json all = attempts();
  EXPECT_EQ(all.size(), 40U);
  ASSERT_THAT(command("tune", {"--resume"}), Exits(0));
  EXPECT_EQ(attempts(), all);
}

TEST_F(Tune, ShardsMergeIntoOneSetOfWinners) {
  configure_tunable("tiled", "[16, 64]");
  ASSERT_THAT(command("tune", {"--shard", "1/2", "--out", "1.json"}), Exits(0));
  ASSERT_THAT(command("tune", {"--shard", "2/2", "--out", "2.json", "--exhaustive"}), Exits(0));
  ASSERT_THAT(assay({"merge", "1.json", "2.json", "--out", "assay-tuning.json"}), Exits(0));
  ASSERT_THAT(command("tune", {"--resume"}), ExitsSaying(0, "tile=32"));
  EXPECT_EQ(assay({"export", "assay-tuning.json", "--format", "winners"}).out, read("assay-winners.json"));
}

TEST_F(Tune, AConfigCanNameAConfiguration) {
  configure_tunable("tiled", "16", R"("tuning": {"tiled": {"tile": 32.0}},)");
  EXPECT_THAT(command("run"), ExitsSaying(0, "with label=0 tile=32"));
  for (const char* unusable : {R"({"tiled": {"tile": 32, "label": 1}})",
                               R"([{"variant": "tiled", "card": "another", "configuration": {"tile": 32}}])"}) {
    configure_tunable("tiled", "16", fmt::format(R"("tuning": {},)", unusable));
    EXPECT_THAT(command("run"), ExitsSaying(0, "it runs with its default"));
  }
}

TEST_F(Tune, BadInputIsNamed) {
  write("report.json", R"({"cases": []})");
  for (const auto& [tuning, complaint] : std::map<std::string, std::string>{
           {R"({"tiled": {"tiles": 32}})", R"(unknown tuning parameter "tiles")"},
           {R"({"tiled": {"tile": "32"}})", R"(is one of 4, 16, 32, 64, not "32")"},
           {R"({"tiled": {"tile": [32]}})", "tuning.tiled.tile"},
           {R"({"fixed": {"tile": 32}})", R"(no variant named "fixed" has anything to tune)"},
           {R"("absent.json")", "absent.json"},
           {R"("report.json")", "that is a report"}}) {
    configure_tunable("tiled", "16", fmt::format(R"("tuning": {},)", tuning));
    EXPECT_THAT(command("run"), ExitsSaying(2, complaint));
  }
  EXPECT_THAT(command("tune", {"--winners", "config.json"}), ExitsSaying(2, "won't overwrite"));
  EXPECT_THAT(command("tune", {"--winners", "assay-tuning.json"}), ExitsSaying(2, "the same file"));
  EXPECT_THAT(command("tune", {"--budget", "-3"}), ExitsSaying(2, "seconds above 0"));
  configure_tunable("fixed", "16");
  EXPECT_THAT(command("tune"), ExitsSaying(2, "has a tuning space"));
}

TEST(Promise, FindsTheBottomOfAValleyInAFifthOfItsSpace) {
  std::vector<Params> untried;
  for (std::int64_t i = 0; i < 625; ++i) {
    const std::int64_t mixed = i * 271 % 625;
    untried.push_back({{"a", mixed % 5}, {"b", mixed / 5 % 5}, {"c", mixed / 25 % 5}, {"d", mixed / 125}});
  }
  const Params bottom{{"a", std::int64_t{3}}, {"b", std::int64_t{1}}, {"c", std::int64_t{4}}, {"d", std::int64_t{2}}};
  Tuning tuning;
  while (tuning.attempts.size() < 125) {
    bring_promising_forward(untried, tuning.attempts, 4);
    for (int taken = 0; taken < 4; ++taken, untried.erase(untried.begin())) {
      double nanoseconds = 1000;
      for (const auto& [name, value] : untried.front())
        nanoseconds *= std::pow(1.1, std::abs(std::get<std::int64_t>(value) - std::get<std::int64_t>(bottom.at(name))));
      tuning.attempts.push_back({.configuration = untried.front(), .median_ns = nanoseconds});
    }
  }
  EXPECT_NE(tuning.find(bottom), nullptr);
}

TEST_F(OnGpu, TheLibrarysSelectionIsRightWithEveryTuning) {
  if (!has_family("tensor")) GTEST_SKIP() << "the tensor family is not built";
  configure(
      R"({"op": "topk", "params": {"shape": "3x70001", "k": 40}, "timing": {"enabled": true, "max_samples": 2}})");
  ASSERT_THAT(assay({"tune", "config.json", "--exhaustive"}), Exits(0));
  const Json tuned = report("assay-tuning.json");
  EXPECT_THAT(each(tuned, "variant"), ElementsAre("tuned", "queue", "radix_select", "tournament"));
  for (const Json& entry : tuned.at("cases")) {
    EXPECT_EQ(entry.at("tuning").at("attempts").size(), entry.at("variant") == "tuned" ? 9U : 64U);
    for (const Json& attempt : entry.at("tuning").at("attempts")) EXPECT_FALSE(attempt.contains("reason")) << attempt;
  }
}

}  // namespace
}  // namespace assay::test
