#include "harness/report/codec.hpp"

#include "harness/report/report_reader.hpp"
#include "tests/support/sandbox.hpp"

namespace assay::test {
namespace {

TEST(Codec, KeepsWhatALaterVersionAddsAtAnyDepth) {
  Json stored = Json::parse(read_file(installed("share/assay/v1/report.json")));
  for (const char* place : {"", "/environment", "/environment/device", "/environment/software", "/environment/ceilings",
                            "/config", "/config/experiments/0", "/cases/0", "/cases/0/timing", "/cases/0/checks/0"}) {
    stored.at(Json::json_pointer(place))["from_the_future"] = {{"list", {1, "two", nullptr}}};
  }
  EXPECT_EQ(nlohmann::json(to_json(parse_report("stored", stored.dump()))), nlohmann::json(stored));
}

TEST(Codec, CarriesNumbersThatJsonLacks) {
  CaseRecord record;
  record.add_check({.name = "tolerance",
                    .share_of_bound = INFINITY,
                    .worst = std::make_shared<Offender>(Offender{"y[0]", NAN, -INFINITY, 1})});
  const CheckResult check = from_json<CaseRecord>(Json::parse(json_text(to_json(record)))).checks.at(0);
  EXPECT_EQ(check.share_of_bound, INFINITY);
  EXPECT_TRUE(std::isnan(check.worst->got));
  EXPECT_EQ(check.worst->want, -INFINITY);
}

}  // namespace
}  // namespace assay::test
