// What users have stored. The configs and reports in v1/ and 3bf7aa1/ never change.

#include "tests/support/sandbox.hpp"

namespace assay::test {
namespace {

class Version1 : public Sandbox {
 protected:
  static std::string stored(const std::string& name) { return installed("share/assay/v1/" + name); }
  static std::string plugin() { return installed("lib/libv1.so"); }
  static Json stored_report() { return Json::parse(read_file(stored("report.json"))); }
};

TEST_F(Version1, ItsConfigAndPluginGiveTheSameCasesOnTheSameBytes) {
  ASSERT_THAT(assay({"run", stored("config.json"), "--plugin", plugin(), "--device", "cpu"}), Exits(0));
  const Json then = stored_report().at("cases");
  const Json now = report().at("cases");
  for (const Json& old : then) {
    const auto same =
        std::find_if(now.begin(), now.end(), [&](const Json& entry) { return entry.at("id") == old.at("id"); });
    if (same == now.end() && old.value("name", "") == "edges") continue;  // A sweep may choose other cases
    ASSERT_NE(same, now.end()) << old.at("id");
    for (const char* key : {"status", "hashes", "params"}) EXPECT_EQ(same->at(key), old.at(key));
  }
}

TEST_F(Version1, ItsReportIsExportedWhole) {
  for (const char* format : {"csv", "junit", "html"}) {
    const Outcome outcome = assay({"export", stored("report.json"), "--format", format});
    for (const std::string& id : each(stored_report(), "id")) EXPECT_THAT(outcome, ExitsSaying(0, id)) << format;
  }
}

TEST_F(Version1, ItsReportServesAsABaselineAndIsReplayed) {
  const std::string id = each(stored_report(), "id").front();
  const Outcome compared = assay({"compare", stored("report.json"), stored("report.json")});
  EXPECT_THAT(compared, testing::AnyOf(ExitsSaying(0, id), ExitsSaying(5, id)));  // Its CPU times are noisy
  EXPECT_THAT(assay({"replay", stored("report.json"), id, "--plugin", plugin()}), ExitsSaying(0, "1 passed"));
}

class Release3bf7aa1 : public Sandbox {
 protected:
  static std::string stored(const std::string& name) { return installed("share/assay/3bf7aa1/" + name); }
  static Json stored_report() { return Json::parse(read_file(stored("report.json"))); }

  void SetUp() override {
    for (const char* family : {"rna", "binary", "minhash", "tensor", "lm"}) {
      if (!has_family(family)) GTEST_SKIP() << "this build lacks the family " << family;
    }
  }
};

// The report's own config names every case, also those that an edge sweep drew.
TEST_F(Release3bf7aa1, EveryIdKeepsItsInputBytes) {
  const Json then = stored_report();
  write("config.json", then.at("config").dump());
  ASSERT_THAT(assay({"run", "config.json", "--device", "cpu", "--no-timing"}), Exits(0));
  const Json now = report();
  ASSERT_EQ(each(now, "id"), each(then, "id"));
  for (std::size_t i = 0; const Json& entry : then.at("cases")) {
    EXPECT_EQ(now["cases"][i++].value("hashes", Json()), entry.value("hashes", Json())) << entry["id"];
  }
}

TEST_F(Release3bf7aa1, ItsConfigStillRuns) {
  const std::string small_ones = "^(?!.*[=x][0-9]{4})";
  EXPECT_THAT(assay({"run", stored("config.json"), "--device", "cpu", "--filter", small_ones}), Exits(0));
}

TEST_F(Release3bf7aa1, ItsReportIsReadWhole) {
  ASSERT_THAT(assay({"merge", stored("report.json"), "--out", "copy.json"}), Exits(0));
  for (const char* part : {"environment", "config", "cases"})
    EXPECT_EQ(report("copy.json").at(part), stored_report().at(part)) << part;
}

}  // namespace
}  // namespace assay::test
