#include "harness/data/stored_tensor.hpp"
#include "harness/data/tensor_source.hpp"
#include "tests/support/gpu.hpp"

namespace assay::test {
namespace {

using Replay = Sandbox;

TEST_F(Replay, RepeatsAFailureFromTheReportAlone) {
  ASSERT_THAT(run(R"({"op": "cube", "seed": 5, "passes": "forward", "variants": "cpu_one_wrong"})"), Exits(1));
  std::filesystem::remove(path("config.json"));
  const Json original = only_case();
  EXPECT_THAT(assay({"replay", "assay-report.json", original.at("id"), "--out", "again.json"}), Exits(1));
  const Json again = report("again.json").at("cases").at(0);
  EXPECT_EQ(again.at("hashes"), original.at("hashes"));
  EXPECT_EQ(again.at("checks"), original.at("checks"));
  EXPECT_THAT(assay({"replay", "assay-report.json", "cube:f32"}), ExitsSaying(2, "unknown case"));
  EXPECT_THAT(assay({"replay", faults_plugin(), "cube"}), Exits(2));
}

TEST_F(Replay, RefusesATensorFileThatHasChanged) {
  const HostTensor x(DType::f32, {4});
  save_npy(path("x.npy"), x);
  ASSERT_THAT(run(R"({"op": "cube", "passes": "forward", "variants": "cpu", "inputs": {"x": "x.npy"}})"), Exits(0));
  EXPECT_THAT(assay({"replay", "assay-report.json", only_case().at("id")}), Exits(0));
  x.set(0, 1);
  save_npy(path("x.npy"), x);
  EXPECT_THAT(assay({"replay", "assay-report.json", only_case().at("id")}), ExitsSaying(2, "is not what it was"));
}

ON_EACH_DEVICE(Dump);

TEST_P(Dump, HoldsTheTensorsAndAConfigThatRunsThemAgain) {
  ASSERT_THAT(run(R"({"op": "cube", "passes": "train", "variants": ")" + variant("right") + "\"}",
                  {"--device", GetParam(), "--dump", "out"}),
              Exits(0));
  const Json original = only_case();
  const Path folder = Path("out") / original.at("dump").get<std::string>();
  const auto load = [&](const char* name) { return parse_npy(read(folder / name)).read_as(DType::f64, name); };
  const double x = load("x.npy").at(7);
  EXPECT_DOUBLE_EQ(load("y.reference.npy").at(7), x * x * x);
  EXPECT_FLOAT_EQ(load("y.npy").at(7), x * x * x);
  ASSERT_THAT(assay({"run", folder / "config.json", "--device", GetParam()}), Exits(0));
  EXPECT_EQ(only_case().at("hashes"), original.at("hashes"));
}

}  // namespace
}  // namespace assay::test
