#include "tests/support/reports.hpp"

namespace assay::test {
namespace {

class Compare : public Sandbox {
 protected:
  [[nodiscard]] Outcome reports(const Json& baseline, const Json& candidate, Words more = {}) const {
    write("base.json", json_text(baseline));
    write("new.json", json_text(candidate));
    more.insert(more.begin(), {"compare", "base.json", "new.json"});
    return assay(more);
  }

  /// Against a baseline in which "a" and "b" take 100 us.
  [[nodiscard]] Outcome cases(const std::vector<Json>& candidate, const Words& more = {}) const {
    return reports(report_with({a, b}), report_with(candidate), more);
  }

  const Json a = timed_case("a", 1e5);
  const Json b = timed_case("b", 1e5);
  const Json noisy_a = timed_case("a", 1e5, 0.1);
};

TEST_F(Compare, EachVerdictHasItsExitCode) {
  EXPECT_THAT(cases({b, timed_case("a", 1.04e5)}), ExitsSaying(0, "2 same"));
  EXPECT_THAT(cases({a, timed_case("b", 0.9e5)}), ExitsSaying(0, "1 faster"));
  EXPECT_THAT(cases({a, b, timed_case("c", 1)}), ExitsSaying(0, "1 new"));
  EXPECT_THAT(cases({a, timed_case("b", 1.06e5)}), ExitsSaying(4, "1.060 (1.057 to 1.062)"));
  EXPECT_THAT(cases({noisy_a, b}), ExitsSaying(5, "1 too noisy"));
  EXPECT_THAT(cases({a}), ExitsSaying(6, "1 missing"));
}

TEST_F(Compare, ACaseThatDidNotRunIsNeverASpeedUp) {
  for (const char* status : {"fail", "error", "timeout", "skipped"}) {
    Json quick = timed_case("b", 1);
    quick["status"] = status;
    EXPECT_THAT(cases({a, quick}),
                quick["status"] == "skipped" ? ExitsSaying(6, "1 missing") : ExitsSaying(1, "1 wrong, "));
  }
  EXPECT_THAT(cases({a, case_with("b", "pass")}), ExitsSaying(6, "only the baseline was timed"));
  EXPECT_THAT(reports(report_with({}), report_with({a})), ExitsSaying(6, "no case in common"));
  Json cut_short = report_with({a});
  cut_short["complete"] = false;
  EXPECT_THAT(reports(cut_short, report_with({a, b})), ExitsSaying(6, "base.json is incomplete"));
}

TEST_F(Compare, NoiseHidesNoOtherExitCode) {
  EXPECT_THAT(cases({noisy_a}), Exits(6));
  EXPECT_THAT(cases({noisy_a, timed_case("b", 2e5)}), Exits(4));
  EXPECT_THAT(cases({timed_case("b", 2e5)}), Exits(4));
  EXPECT_THAT(cases({case_with("a", "error"), timed_case("b", 2e5)}), Exits(1));
}

TEST_F(Compare, AnExperimentsThresholdOutranksTheFlag) {
  Json slower = timed_case("b", 1.04e5);
  EXPECT_THAT(cases({a, slower}, {"--threshold", "0.03"}), Exits(4));
  slower["threshold"] = 0.1;
  EXPECT_THAT(cases({a, slower}, {"--threshold", "0.03"}), Exits(0));
  EXPECT_THAT(cases({a, b}, {"--threshold", "5"}), ExitsSaying(2, "0.05 for 5%"));
  ASSERT_THAT(run(R"({"op": "accumulate", "threshold": 0.2})"), Exits(0));
  EXPECT_EQ(only_case().at("threshold"), 0.2);
}

TEST_F(Compare, ErrorThatGrowsWithinItsBoundIsARegression) {
  const auto erring = [this](double share) {
    Json entry = a;
    entry["checks"].push_back({{"name", "gradient"}, {"status", "pass"}, {"share_of_bound", share}});
    return report_with({entry});
  };
  EXPECT_THAT(reports(erring(0.05), erring(0.6)), ExitsSaying(4, "1 less accurate"));
  EXPECT_THAT(reports(erring(0.4), erring(0.6)), Exits(0));
  EXPECT_THAT(reports(erring(0), erring(0.1)), Exits(0));
}

TEST_F(Compare, OneProcessASideAssumesItsNoiseAndSaysSo) {
  const auto once = [this](double nanoseconds) {
    Json entry = a;
    entry["timing"]["process_medians_ns"] = {nanoseconds};
    return report_with({entry});
  };
  EXPECT_THAT(reports(once(1e5), once(1e5)), ExitsSaying(0, "assumed to be"));
  EXPECT_THAT(reports(once(1e5), once(1.05e5)), Exits(5));
  EXPECT_THAT(reports(once(1e5), once(1.2e5)), Exits(4));
}

TEST_F(Compare, OtherDevicesAndModesAreRefusedOrShownWithoutAVerdict) {
  Json hot = timed_case("a", 3e5);
  hot["timing"]["share_of_ceiling"] = 0.42;
  const Json other_card = report_with({hot}, "Card B");
  hot["id"] = "a:op:f32:forward:tuned:hot";
  hot["timing"]["mode"] = "hot";
  for (const Json& other : {other_card, report_with({hot})}) {
    EXPECT_THAT(reports(report_with({a}), other), ExitsSaying(6, "--across-devices"));
    const Outcome outcome = reports(report_with({a}), other, {"--across-devices"});
    EXPECT_THAT(outcome, ExitsSaying(0, "300 us     42%  3.000"));
    EXPECT_THAT(outcome.out, Not(HasSubstr("slower")));
  }
}

TEST_F(Compare, NamesADifferentDriver) {
  Json before = report_with({a});
  Json after = before;
  before["environment"]["device"]["driver"] = "570.1";
  after["environment"]["device"]["driver"] = "580.2";
  EXPECT_THAT(reports(before, after), ExitsSaying(0, "The driver differs: 570.1, then 580.2"));
}

TEST_F(Compare, EveryReaderRefusesATruncatedForeignOrNewerReport) {
  Json newer = report_with({a});
  const std::string good = json_text(newer);
  newer["version"] = 2;
  write("good.json", good);
  for (const auto& [text, cause] : {std::pair{good.substr(0, good.size() / 2), "not valid JSON"},
                                    {R"({"context": {}, "benchmarks": []})", "not an Assay report"},
                                    {json_text(newer), "up to version 1"},
                                    {json_text(report_with({a, a})), "the same id"}}) {
    write("bad.json", text);
    EXPECT_THAT(assay({"compare", "good.json", "bad.json"}), ExitsSaying(2, cause));
    EXPECT_THAT(assay({"merge", "bad.json", "--out", "out"}), ExitsSaying(2, cause));
    EXPECT_THAT(assay({"export", "bad.json", "--format", "csv", "--out", "out"}), ExitsSaying(2, "bad.json"));
    EXPECT_FALSE(exists(path("out")));
  }
}

}  // namespace
}  // namespace assay::test
