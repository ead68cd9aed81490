#include "tests/support/reports.hpp"

namespace assay::test {
namespace {

class Export : public Sandbox {
 protected:
  Export() {
    Json failed = case_with(hostile, "fail");
    failed["reason"] = hostile + "\n\x01]]>";
    write("base.json", json_text(report_with({timed_case("plain", 1e5), timed_case(hostile, 1e5)}, hostile)));
    write("new.json", json_text(report_with({timed_case("plain", 2e5), failed}, hostile)));
  }

  [[nodiscard]] std::string exported(const std::string& format, Words reports = {"base.json", "new.json"}) const {
    reports.insert(reports.begin(), {"export", "--format", format, "--out", "out." + format});
    EXPECT_THAT(assay(reports), Exits(0));
    return read("out." + format);
  }

  /// Python's own parsers stand in for whatever will read the file.
  [[nodiscard]] std::string python(const std::string& code) const {
    const Outcome outcome = execute({"python3", "-c", code});
    EXPECT_THAT(outcome, Exits(0));
    return outcome.out;
  }

  const std::string hostile = R"(=1+1|"q"'</script><script>document.title='owned'</script>`*x*`@you)";
};

TEST_F(Export, MarkdownPutsProblemsFirstAndKeepsItsColumns) {
  const std::string text = exported("markdown");
  EXPECT_THAT(text, testing::StartsWith("### Assay: 1 wrong, 1 slower"));
  EXPECT_LT(text.find("**wrong**"), text.find("**slower**"));
  for (const char* markup : {"<script", "`", "*x*", "@you"}) EXPECT_THAT(text, Not(HasSubstr(markup)));
  EXPECT_EQ(std::ranges::count(text, '|'), 4 * 7);
  EXPECT_THAT(exported("markdown", {"new.json"}), HasSubstr("assay replay new.json"));
}

TEST_F(Export, MarkdownFitsInAComment) {
  std::vector<Json> cases(5000);
  for (int i = 0; Json & entry : cases) entry = timed_case(std::to_string(i++), 1e5);
  cases.push_back(case_with("last", "error"));
  write("many.json", json_text(report_with(cases)));
  const std::string text = exported("markdown", {"many.json"});
  EXPECT_LT(text.size(), 65'536U);
  EXPECT_THAT(text, HasSubstr("last:op"));
  EXPECT_THAT(text, HasSubstr("more cases are left out"));
}

TEST_F(Export, JunitIsWellFormedAndHoldsTheFailure) {
  if (!is_installed("python3")) GTEST_SKIP() << "python3 is not installed";
  EXPECT_THAT(exported("junit", {"new.json"}), HasSubstr(R"(tests="2" failures="1")"));
  EXPECT_EQ(python("import xml.etree.ElementTree as t; print(t.parse('out.junit').find('.//failure/..').get('name'))"),
            hostile + ":op:f32:forward:tuned\n");
}

TEST_F(Export, CsvHoldsNoFormula) {
  if (!is_installed("python3")) GTEST_SKIP() << "python3 is not installed";
  EXPECT_THAT(exported("csv"), Not(HasSubstr(",\"=")));
  EXPECT_EQ(python("import csv; r = list(csv.DictReader(open('out.csv', newline='')));"
                   "print(len(r), r[2]['median_ns'], r[3]['name'], r[3]['share_of_ceiling'] == '')"),
            "4 200000 '" + hostile + " True\n");
}

TEST_F(Export, GoogleBenchmarksOwnComparerReadsIt) {
  const std::string comparer = "/usr/share/benchmark/compare.py";
  if (!std::filesystem::exists(comparer)) GTEST_SKIP() << "libbenchmark-tools is not installed";
  write("a.json", exported("gbench", {"base.json"}));
  write("b.json", exported("gbench", {"new.json"}));
  EXPECT_EQ(report("b.json").at("benchmarks").size(), 8U);
  EXPECT_THAT(execute({"/usr/bin/python3", comparer, "--no-color", "-a", "benchmarks", "a.json", "b.json"}).out,
              testing::AllOf(HasSubstr("_mean"), HasSubstr("_median"), HasSubstr("_stddev")));
  EXPECT_THAT(execute({"/usr/bin/python3", comparer, "--no-color", "benchmarks", "a.json", "b.json"}),
              ExitsSaying(0, "+1.0000"));
}

TEST_F(Export, NeverOverwritesAReport) {
  EXPECT_THAT(assay({"export", "new.json", "--format", "csv", "--out", "./new.json"}), ExitsSaying(2, "overwrite"));
}

class Page : public Export {
 protected:
  void SetUp() override {
    if (!is_installed("chromium")) GTEST_SKIP() << "chromium is not installed";
  }

  /// The document once its script and then `actions` have run, without the script and the data.
  [[nodiscard]] std::string rendered(const Words& reports, const std::string& actions = "") const {
    write("page.html", exported("html", reports) + "<script>" + actions + "</script>");
    const Outcome outcome =
        execute({"chromium", "--headless", "--no-sandbox", "--disable-background-networking",
                 "--host-resolver-rules=MAP * ~NOTFOUND", "--virtual-time-budget=2000",
                 "--user-data-dir=" + path("browser").string(), "--dump-dom", "file://" + path("page.html").string()});
    EXPECT_EQ(outcome.exit, 0) << outcome.err;
    return outcome.out.substr(0, outcome.out.find("<script id=\"data\""));
  }
};

TEST_F(Page, ShowsFailuresFirstAndNamesAsText) {
  const std::string page = rendered({"base.json", "new.json"});
  EXPECT_THAT(page, HasSubstr("<title>Assay report</title>"));
  EXPECT_THAT(page, HasSubstr("&lt;script&gt;document.title"));
  EXPECT_THAT(page, HasSubstr("1.995 to 2.004"));
  EXPECT_LT(page.find("assay replay new.json"), page.find("<table"));
  EXPECT_THAT(page, HasSubstr("side by side"));
}

TEST_F(Page, AFailedGateOpensWithItsVerdictAndItsCause) {
  write("before.json", json_text(report_with({timed_case("kept", 5000), timed_case("slowed", 50'000)})));
  write("after.json", json_text(report_with({timed_case("kept", 5000), timed_case("slowed", 60'000)})));
  const std::string page = rendered({"before.json", "after.json"});
  EXPECT_THAT(page, HasSubstr(R"(<div id="headline" class="bad"><h2>Failed, with a regression. 1 slower, 1 same</h2>)"
                              "<ul><li>slowed:op:f32:forward:tuned: slower, 60"));
  EXPECT_THAT(page.substr(0, page.find("<table")), Not(HasSubstr(R"(class="good")")));
  EXPECT_THAT(rendered({"before.json", "before.json"}), HasSubstr(R"(class="good"><h2>Passed. 2 same)"));
}

TEST_F(Page, AFolderOfCommitsShowsItsStepsAndNamesAsText) {
  for (int commit = 10; commit < 30; ++commit) {
    Json content = report_with({timed_case("<img src=x>", commit < 21 ? 50'000 : 52'000)});
    content["subject"] = {{"commit", fmt::format("</script>{}", commit)}, {"time", fmt::format("2026-01-{}", commit)}};
    write(fmt::format("store/{}.json", commit), json_text(content));
  }
  const std::string page = rendered({"store"});
  EXPECT_THAT(page, HasSubstr("Regressions that stand: 1"));
  EXPECT_THAT(page, HasSubstr("a step at &lt;/script&gt;21"));
  EXPECT_THAT(page, HasSubstr(R"(<g class="change bad">)"));
  EXPECT_THAT(page, HasSubstr("1 of 1 cases"));
  EXPECT_THAT(page.substr(page.find("id=\"history\""), page.find("<select") - page.find("id=\"history\"")),
              Not(HasSubstr("NaN")));
}

TEST_F(Page, MapsWhereAnOutputIsWrong) {
  ASSERT_THAT(run(R"({"op": "tunable", "variants": "risky", "params": {"n": 200}})",
                  {"--device", "cpu", "--plugin", installed("lib/libtunable.so")}),
              Exits(1));
  const Json map = only_case().at("checks").at(0).at("error_map");
  EXPECT_EQ(map.at("cell"), Json::array({1, 4}));
  EXPECT_EQ(map.at("rows"), Json::array({std::string(49, '0') + "2"}));
  const std::string page = rendered({"assay-report.json"});
  EXPECT_THAT(page, HasSubstr("Where y is wrong: 1 rows by 200 columns"));
  EXPECT_THAT(page, HasSubstr("columns 196 to 199: up to 2/8 wrong"));
  EXPECT_THAT(page, HasSubstr("axis 0: 200"));
  EXPECT_THAT(page, HasSubstr("y: y[199], that is this one element alone"));
}

TEST_F(Page, ShowsTuningWithNamesAsText) {
  std::vector<Json> cases{timed_case("small", 1000), timed_case("large", 1000)};
  for (Json& entry : cases) {
    entry["tuning"] = Json::parse(R"({"configurations": 9, "attempts": [
        {"configuration": {"<b>": "slow"}, "outcome": "unchecked", "median_ns": 2500},
        {"configuration": {"<b>": "bad"}, "outcome": "failed", "reason": "<img src=x>"},
        {"configuration": {"<b>": "</script>"}, "outcome": "winner", "median_ns": 1000}]})");
  }
  write("tuned.json", json_text(report_with(cases)));
  const std::string page = rendered({"tuned.json"});
  for (const char* text : {"single configuration is &lt;b&gt;=&lt;/script&gt;, which wins everywhere", "3 of 9",
                           "×2.500", "&lt;img src=x&gt;"}) {
    EXPECT_THAT(page, HasSubstr(text));
  }
  EXPECT_THAT(page, Not(HasSubstr("NaN")));
}

TEST_F(Page, SortsFiltersAndChartsFiveThousandCases) {
  std::vector<Json> cases(5000);
  for (int i = 0; Json & entry : cases) {
    ++i;
    entry = timed_case("n" + std::to_string(i), 1000.0 * i);
    entry.update({{"name", "sweep"}, {"params", {{"n", i}}}});
    entry["timing"].update({{"bytes", 1e6}, {"operations", 1e5 * i}, {"samples_ns", {990.0 * i, 1000.0 * i}}});
  }
  write("many.json", json_text(report_with(cases)));
  const std::string page = rendered({"many.json"}, R"(
      for (const twice of [1, 2]) [...document.querySelectorAll('#cases button')].find((b) => b.textContent.startsWith('Time')).click();
      filter.value = '99:op';
      filter.dispatchEvent(new Event('input'));)");
  EXPECT_THAT(page, HasSubstr("50 of 5000 cases"));
  const std::string table = page.substr(page.find("id=\"cases\""));
  EXPECT_LT(table.find("n4999:op"), table.find("n4899:op"));
  EXPECT_THAT(table, HasSubstr("<path"));
  EXPECT_THAT(page, HasSubstr("Roofline"));
  EXPECT_THAT(page, HasSubstr("Time against a parameter"));
  EXPECT_THAT(page, Not(HasSubstr("NaN")));
}

}  // namespace
}  // namespace assay::test
