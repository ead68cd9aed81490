#include "harness/report/report_writer.hpp"

#include "tests/support/sandbox.hpp"

namespace assay::test {
namespace {

using Saving = Sandbox;

TEST_F(Saving, OneSaveAloneNeverPostponesTheNext) {
  ReportWriter writer({.file = path("assay-report.json")}, 2);
  writer.save();
  writer.add_case(0, {.id = "first"});
  writer.save_if_due();
  EXPECT_THAT(each(report(), "id"), ElementsAre("first"));
  EXPECT_EQ(report().at("complete"), false);
}

}  // namespace
}  // namespace assay::test
