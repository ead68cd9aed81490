// What a command may write over, and what it says when it can't write.

#include "tests/support/reports.hpp"
#include "tests/support/scripted.hpp"

namespace assay::test {
namespace {

using Output = Scripted;

const Words formats{"html", "markdown", "junit", "csv", "gbench"};

TEST_F(Output, ReplacesNoFileOfTheUsers) {
  ASSERT_THAT(run_with("", "untimed.json"), Exits(0));
  write("tensor.npy", "\x93NUMPY");
  write("notes.md", "# Notes\n");
  write("table.csv", "id,price\n1,2\n");
  for (const char* file : {"timed.json", "tensor.npy", "notes.md", "table.csv", "plugin.so"}) {
    const std::string before = read(file);
    EXPECT_THAT(run_with("", "untimed.json", {"--out", file}), ExitsSaying(2, file));
    EXPECT_THAT(assay({"export", "assay-report.json", "--format", "csv", "--out", file}), ExitsSaying(2, file));
    EXPECT_THAT(assay({"merge", "assay-report.json", "--out", file}), ExitsSaying(2, file));
    EXPECT_EQ(read(file), before);
  }
}

TEST_F(Output, ReplacesAReportAnExportOrAnEmptyFile) {
  ASSERT_THAT(run_with("", "timed.json"), Exits(0));
  write("out", "");
  for (const std::string& format : formats)
    EXPECT_THAT(assay({"export", "assay-report.json", "--format", format, "--out", "out"}), Exits(0)) << format;
  for (int time = 0; time < 2; ++time) EXPECT_THAT(run_with("", "untimed.json", {"--out", "out"}), Exits(0));
}

TEST_F(Output, AnExportReplacesNoReport) {
  ASSERT_THAT(run_with("", "untimed.json"), Exits(0));
  write("other.json", read("assay-report.json"));
  EXPECT_THAT(assay({"export", "assay-report.json", "--format", "csv", "--out", "other.json"}),
              ExitsSaying(2, "is a report"));
  EXPECT_EQ(read("other.json"), read("assay-report.json"));
}

TEST_F(Output, AnUnfinishedRunIsKeptBesideTheReportThatTakesItsPlace) {
  Json unfinished = report_with({timed_case("hours of work", 1e5)});
  unfinished["complete"] = false;
  write("part.json", json_text(report_with({timed_case("n", 1e5)})));
  const std::vector<std::function<Outcome()>> commands{
      [&] { return run_with("", "untimed.json"); }, [&] { return gate_with("", "", "untimed.json"); },
      [&] {
        return assay({"merge", "part.json", "--out", "assay-report.json"});
      }};
  for (int number = 0; const auto& command : commands) {
    write("assay-report.json", json_text(unfinished));
    const std::string kept = fmt::format("assay-report.{}.unfinished.json", ++number);
    EXPECT_THAT(command(), ExitsSaying(0, kept));
    EXPECT_EQ(report(kept), unfinished);
  }
}

TEST_F(Output, AnAppendedLogKeepsItsLines) {
  ASSERT_THAT(run_with("", "untimed.json"), Exits(0));
  write("log", "earlier\n");
  EXPECT_THAT(execute({"sh", "-c", R"("$0" export assay-report.json --format csv --out /dev/stdout >>log)", program()}),
              Exits(0));
  EXPECT_THAT(read("log"), testing::StartsWith("earlier\nreport,"));
}

TEST_F(Output, AFullDiskIsTheMachinesFault) {
  ASSERT_THAT(run_with("", "timed.json"), Exits(0));
  for (const std::string& format : formats) {
    EXPECT_THAT(execute({"sh", "-c", R"("$0" export assay-report.json --format "$1" >/dev/full)", program(), format}),
                Exits(3));
    EXPECT_THAT(assay({"export", "assay-report.json", "--format", format, "--out", "/dev/full"}), Exits(3));
  }
}

TEST_F(Output, MarkdownFitsGitHubsLimitAndSaysWhatItLeftOut) {
  std::vector<Json> cases;
  cases.reserve(4001);
  for (int i = 0; i < 4000; ++i) cases.push_back(timed_case(std::string(300, 'n') + std::to_string(i), 1e5));
  cases.push_back(case_with("the_failure", "fail"));
  write("large.json", report_with(cases).dump());
  for (const Words& reports : {Words{"large.json"}, {"large.json", "large.json"}}) {
    Words command{"export", "--format", "markdown"};
    command.insert(command.end(), reports.begin(), reports.end());
    const std::string page = assay(command).out;
    EXPECT_LE(page.size(), 1U << 20);
    EXPECT_NE(page.find("left out"), std::string::npos);
    EXPECT_NE(page.find("failure"), std::string::npos);
  }
}

TEST_F(Output, AnInlineTensorIsStoredOnceForAWholeSweep) {
  write("sweep.json", R"({"timing": {"enabled": false}, "experiments": [
      {"op": "twice", "variants": "mine", "inputs": {"x": [1, 2, 3, 4, 5, 6, 7, 123456]}, "params": {"tile": [1, 2, 3]}}]})");
  ASSERT_THAT(run_with("", "sweep.json"), ExitsSaying(0, "3 passed"));
  const std::string config = report().at("config").dump();
  EXPECT_NE(config.find("123456"), std::string::npos);
  EXPECT_EQ(config.find("123456"), config.rfind("123456"));
  EXPECT_THAT(assay({"replay", "assay-report.json", each(report(), "id").back()}), ExitsSaying(0, "1 passed"));
}

}  // namespace
}  // namespace assay::test
