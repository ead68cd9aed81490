#include "tests/support/scripted.hpp"

namespace assay::test {
namespace {

class Merging : public Scripted {
 protected:
  void record(const std::string& name, const std::string& script, Words more = {},
              const std::string& config = "untimed.json") const {
    more.insert(more.begin(),
                {"run", config, "--device", "cpu", "--plugin", build(name + "/p.so", script), "--out", name + ".json"});
    std::ignore = assay(more);
  }

  [[nodiscard]] Outcome merged(const std::string& first, const std::string& second) const {
    return assay({"merge", first + ".json", second + ".json", "--out", "assay-report.json"});
  }
};

TEST_F(Merging, DifferentBuildsAreNotPooled) {
  record("a", "");
  record("b", "ms=1");
  EXPECT_THAT(merged("a", "b"), ExitsSaying(6, "different builds"));
}

TEST_F(Merging, NoRunCountsTwice) {
  record("a", "", {}, "timed.json");
  record("b", "", {}, "timed.json");
  ASSERT_THAT(assay({"merge", "a.json", "b.json", "--out", "both.json"}), Exits(0));
  EXPECT_THAT(merged("both", "a"), ExitsSaying(2, "count twice"));
  EXPECT_THAT(merged("b", "b"), ExitsSaying(2, "count twice"));
}

TEST_F(Merging, ShardsMayComeFromTheirOwnBuildsButNotFromOtherSeeds) {
  for (const std::string seed : {"1", "2"}) {
    write("seed" + seed, R"({"seed": )" + seed + R"(, "timing": {"enabled": false},
                             "experiments": [{"op": "twice", "variants": "mine", "params": {"tile": [1, 2]}}]})");
  }
  record("a", "", {"--shard", "1/2"}, "seed1");
  record("b", "ms=1", {"--shard", "2/2"}, "seed1");
  record("c", "", {"--shard", "2/2"}, "seed2");
  EXPECT_THAT(merged("a", "b"), Exits(0));
  EXPECT_THAT(each(report(), "status"), ElementsAre("pass", "pass"));
  EXPECT_THAT(merged("a", "c"), ExitsSaying(2, "different seeds"));
}

TEST_F(Merging, ASkipErasesNoPass) {
  record("ran", "");
  record("skipped", "skip=no");
  for (const auto& [first, second] : {std::pair{"ran", "skipped"}, {"skipped", "ran"}}) {
    ASSERT_THAT(merged(first, second), Exits(0));
    EXPECT_EQ(only_case().at("status"), "pass");
  }
}

TEST_F(Merging, GivesTheExitCodeOfItsCases) {
  record("wrong", "error_ppm=1000");
  record("skipped", "skip=no");
  EXPECT_THAT(assay({"merge", "wrong.json", "--out", "out.json"}), Exits(1));
  EXPECT_THAT(assay({"merge", "skipped.json", "--out", "out.json"}), ExitsSaying(3, "No case of the variant mine"));
}

TEST_F(Merging, EveryCaseKeepsItsPlugin) {
  write("other", R"({"timing": {"enabled": false}, "experiments": [{"op": "thrice", "variants": "mine"}]})");
  record("a", "");
  record("b", "op=thrice", {}, "other");
  ASSERT_THAT(merged("a", "b"), Exits(0));
  ASSERT_EQ(report().at("cases").size(), 2U);
  for (const std::string& id : each(report(), "id"))
    EXPECT_THAT(assay({"replay", "assay-report.json", id}), ExitsSaying(0, "1 passed"));
}

}  // namespace
}  // namespace assay::test
