#include "tests/support/gpu.hpp"

namespace assay::test {
namespace {

using Catalog = Sandbox;

TEST_F(Catalog, EveryOpsExampleConfigPasses) {
  const Json ops = Json::parse(assay({"list", "--json"}).out).at("ops");
  ASSERT_FALSE(ops.empty());
  Words command{"run", "--no-timing"};
  for (const Json& op : ops) {
    EXPECT_THAT(op.at("variants").get<Words>(), testing::IsSupersetOf({"tuned", "cpu"}));
    const std::string description = assay({"describe", op.at("name")}).out;
    command.push_back(op.at("name").get<std::string>() + ".json");
    write(command.back(), description.substr(description.find('{', description.find("Example config"))));
  }
  EXPECT_THAT(assay(command), Exits(0));
  EXPECT_THAT(assay({"describe", "rna"}), ExitsSaying(2, "unknown op"));
}

TEST_F(OnGpu, EveryOpIsRightWhenReplayedFromAGraph) {
  const Json ops = Json::parse(assay({"list", "--json"}).out).at("ops");
  Json config = Json::parse(R"({"timing": {"mode": "graph", "max_samples": 3}, "experiments": []})");
  for (const Json& op : ops) config["experiments"].push_back({{"op", op.at("name")}, {"variants", {"tuned"}}});
  write("graphs.json", config.dump());
  EXPECT_THAT(assay({"run", "graphs.json", "--device", "cuda"}), Exits(0));
  EXPECT_THAT(each(report(), "status"),
              testing::AllOf(testing::SizeIs(testing::Ge(ops.size())), testing::Each("pass")));
}

TEST_F(Catalog, TheOpReferenceCoversPlugins) {
  const Outcome outcome = assay({"list", "--markdown", "--plugin", faults_plugin()});
  EXPECT_THAT(outcome, ExitsSaying(0, "\n## `wide_softmax`\n"));
  EXPECT_THAT(outcome.out, HasSubstr("- Outputs: `costs [batch]` f32\n"));
}

TEST_F(Catalog, WithoutAGpuTheOutputSaysThatNoKernelRan) {
  configure(R"({"op": "hinge"})");
  const Outcome outcome = execute({"env", "CUDA_VISIBLE_DEVICES=", program(), "run", "config.json"});
  EXPECT_THAT(outcome, ExitsSaying(0, "No GPU kernel ran"));
  EXPECT_THAT(outcome.out + outcome.err, Not(HasSubstr("\x1b")));
}

TEST_F(Catalog, AGpuThatCantBeOpenedIsNotPassedOverForTheCpu) {
  REQUIRE_GPU();
  configure(R"({"op": "hinge"})");
  EXPECT_THAT(execute({"env", "CUDA_VISIBLE_DEVICES=999", program(), "run", "config.json"}),
              ExitsSaying(3, "--device cpu"));
}

TEST_F(Catalog, APluginAddsOpsAndVariants) {
  EXPECT_THAT(assay({"list", "--plugin", faults_plugin()}), ExitsSaying(0, "wide_softmax"));
  EXPECT_THAT(assay({"describe", "rna_loss_gathered", "--plugin", faults_plugin()}), ExitsSaying(0, "cpu_blanks_only"));
}

TEST_F(Catalog, APluginForAnotherApiVersionIsRefusedByName) {
  const Outcome outcome = assay({"list", "--plugin", installed("lib/libother_version.so")});
  EXPECT_THAT(outcome, ExitsSaying(2, "libother_version.so: built for plugin API version 99"));
  write("text.so", "not a library");
  EXPECT_THAT(assay({"list", "--plugin", "text.so"}), ExitsSaying(2, "text.so"));
  EXPECT_THAT(assay({"list", "--plugin", "absent.so"}), ExitsSaying(2, "no such file"));
}

TEST_F(Catalog, NewNeverOverwrites) {
  ASSERT_THAT(assay({"new", "swish"}), Exits(0));
  EXPECT_THAT(read("swish/config.json"), HasSubstr("\"swish\""));
  write("swish/config.json", "mine");
  EXPECT_THAT(assay({"new", "swish"}), ExitsSaying(2, "already exists"));
  EXPECT_EQ(read("swish/config.json"), "mine");
  EXPECT_THAT(assay({"new", "two words"}), Exits(2));
}

}  // namespace
}  // namespace assay::test
