// What users of version 1 have stored or written. The files in v1/ never change.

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
  ASSERT_EQ(now.size(), then.size());
  for (std::size_t i = 0; i < then.size(); ++i) {
    for (const char* key : {"id", "status", "hashes", "params"}) EXPECT_EQ(now[i].at(key), then[i].at(key));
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

TEST_F(Version1, EveryCommandKeepsItsOptions) {
  const Json commands = Json::parse(read_file(stored("options.json")));
  for (const auto& [command, options] : commands.items()) {
    const Outcome help = assay({command, "--help"});
    for (const std::string option : options) EXPECT_THAT(help.out, testing::ContainsRegex(option + "[ \n]")) << command;
  }
}

}  // namespace
}  // namespace assay::test
