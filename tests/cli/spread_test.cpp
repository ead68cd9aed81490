// Spreading a suite over processes, devices and machines.

#include "tests/support/gpu.hpp"

namespace assay::test {
namespace {

constexpr const char* sweep = R"({"op": "cube", "params": {"n": [1, 2, 3, 4, 5]}, "variants": "cpu_right"})";
constexpr const char* timed =
    R"({"op": "accumulate", "params": {"n": [1, 2]}, "timing": {"enabled": true, "max_samples": 2}})";

std::vector<std::size_t> process_counts(const Json& report) {
  std::vector<std::size_t> counts;
  for (const Json& entry : report.at("cases")) counts.push_back(entry.at("timing").at("process_medians_ns").size());
  return counts;
}

using Spread = Sandbox;

TEST_F(Spread, RepeatAddsProcessesAndResumeAddsMore) {
  ASSERT_THAT(run(timed, {"--device", "cpu", "--repeat", "3"}), Exits(0));
  EXPECT_THAT(process_counts(report()), ElementsAre(3, 3));
  const Json timing = report().at("cases").at(0).at("timing");
  auto medians = timing.at("process_medians_ns").get<std::vector<double>>();
  std::ranges::sort(medians);
  EXPECT_EQ(timing.at("median_ns"), medians[1]);

  write("ids", each(report(), "id").at(1) + "\r\n");
  ASSERT_THAT(run(timed, {"--device", "cpu", "--repeat", "5", "--resume", "--repeat-only", "ids"}), Exits(0));
  EXPECT_THAT(process_counts(report()), ElementsAre(3, 5));
  EXPECT_EQ(report().at("complete"), true);
}

TEST_F(Spread, SeveralWorkersKeepTheConfigsOrderAndOutliveACrash) {
  const std::string experiments = std::string(R"({"op": "cube", "variants": "cpu_crash"}, )") + sweep + ", " + timed;
  ASSERT_THAT(run(experiments), Exits(1));
  const Json alone = report();
  ASSERT_THAT(run(experiments, {"--device", "cpu,cpu,cpu", "--repeat", "2"}), Exits(1));
  EXPECT_EQ(each(report(), "id"), each(alone, "id"));
  EXPECT_EQ(each(report(), "status"), each(alone, "status"));
  EXPECT_EQ(report().at("cases").back().at("timing").at("process_medians_ns").size(), 2U);
  EXPECT_THAT(run(sweep, {"--device", "cuda:0,0"}), ExitsSaying(2, "twice"));
}

class Shards : public Sandbox {
 protected:
  [[nodiscard]] std::string shard(const std::string& index, const std::string& count,
                                  const std::string& experiments = sweep) const {
    std::string file = "parts/" + index + "-of-" + count + ".json";
    EXPECT_THAT(run(experiments, {"--device", "cpu", "--shard", index + "/" + count, "--out", file}), Exits(0));
    return file;
  }

  [[nodiscard]] Outcome merge(Words parts) const {
    parts.insert(parts.begin(), {"merge", "--out", "merged.json"});
    return assay(parts);
  }
};

TEST_F(Shards, MergeIntoTheWholeSuiteWhichStillReplays) {
  ASSERT_THAT(run(sweep), Exits(0));
  ASSERT_THAT(merge({shard("3", "3"), shard("1", "3"), shard("2", "3")}), ExitsSaying(0, "10 passed"));
  EXPECT_EQ(each(report("merged.json"), "id"), each(report(), "id"));
  EXPECT_EQ(report("merged.json").at("complete"), true);
  EXPECT_THAT(assay({"replay", "merged.json", each(report(), "id").at(5)}), Exits(0));
}

TEST_F(Shards, MayBeEmpty) {
  const std::string one = R"({"op": "hinge"})";
  EXPECT_THAT(merge({shard("1", "2", one), shard("2", "2", one)}), ExitsSaying(0, "2 passed"));
  EXPECT_THAT(run(one, {"--shard", "0/2"}), ExitsSaying(2, "from 1 to N"));
}

TEST_F(Shards, OverlapsAreRefusedAndGapsNamed) {
  const std::string first = shard("1", "3");
  EXPECT_THAT(merge({first, first}), ExitsSaying(2, "both are shard 1"));
  EXPECT_THAT(merge({first, shard("2", "2")}), ExitsSaying(2, "not shards of one suite"));
  EXPECT_THAT(merge({first, shard("2", "3", R"({"op": "hinge"})")}), ExitsSaying(2, "not shards of one suite"));
  EXPECT_FALSE(exists(path("merged.json")));
  EXPECT_THAT(merge({first, shard("3", "3")}), ExitsSaying(6, "shard 2/3 is missing"));
  EXPECT_EQ(report("merged.json").at("complete"), false);
}

TEST_F(Shards, RepeatsPoolTheirProcessesButOneRunNeverCountsTwice) {
  for (const char* file : {"a.json", "b.json"}) ASSERT_THAT(run(timed, {"--device", "cpu", "--out", file}), Exits(0));
  ASSERT_THAT(merge({"a.json", "b.json"}), Exits(0));
  EXPECT_THAT(process_counts(report("merged.json")), ElementsAre(2, 2));
  EXPECT_THAT(merge({"a.json", "b.json", "a.json"}), ExitsSaying(2, "count twice"));
  ASSERT_THAT(run(R"({"op": "accumulate", "params": {"n": [2, 3]}})"), Exits(0));
  EXPECT_THAT(merge({"a.json", "assay-report.json"}), ExitsSaying(2, "overlap"));

  Json failed = report("b.json");
  failed["cases"][0].erase("timing");
  failed["cases"][0]["status"] = "timeout";
  write("b.json", json_text(failed));
  EXPECT_THAT(merge({"a.json", "b.json"}), ExitsSaying(1, "1 passed, 1 failed"));
}

}  // namespace
}  // namespace assay::test
