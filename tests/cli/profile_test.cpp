#include "harness/tools/locate.hpp"
#include "harness/tools/ncu.hpp"
#include "tests/support/gpu.hpp"

namespace assay::test {
namespace {

TEST(NcuOutput, GivesEachKernelsCounters) {
  const std::vector<KernelCounters> kernels = kernel_counters(
      "==PROF== hello\n"
      R"("ID","Kernel Name","gpu__time_duration.sum","launch__registers_per_thread")"
      "\n"
      R"("","","ns","register/thread")"
      "\n"
      R"x("0","f<""a"", 2>(int)","12,345","n/a")x"
      "\n");
  ASSERT_EQ(kernels.size(), 1U);
  EXPECT_EQ(kernels[0].name, "f<\"a\", 2>(int)");
  EXPECT_EQ(kernels[0].duration_ns, 12345);
  EXPECT_FALSE(kernels[0].registers);
}

TEST(NcuOptions, AUsersOwnReplaceAssays) {
  for (const Words& given : {Words{"--clock-control", "base"}, {"--clock-control=base"}, {"--cache-control=none"}}) {
    const std::string option = given[0].substr(0, given[0].find('='));
    const Words all = ncu_options(given);
    EXPECT_EQ(std::ranges::count_if(all, [&](const std::string& word) { return word.starts_with(option); }), 1);
    EXPECT_EQ(all.back(), given.back());
  }
  EXPECT_THAT(ncu_options({"--metrics", "mine"}),
              testing::Contains(testing::AllOf(HasSubstr("mine"), HasSubstr("gpu__time_duration"))));
}

TEST(NcuOutput, ALackOfPermissionComesWithItsCure) {
  EXPECT_THAT(ncu_obstacle("==ERROR== ERR_NVGPUCTRPERM - The user does not have permission").value_or(""),
              HasSubstr("NVreg_RestrictProfilingToAdminUsers=0"));
  EXPECT_FALSE(ncu_obstacle("==PROF== Disconnected"));
}

class Profiling : public OnGpu {
 protected:
  [[nodiscard]] Json profiled(const std::string& tool) const {
    configure(R"({"name": "a/b,[c]", "op": "cube", "variants": ["right", "prepared"]})");
    EXPECT_THAT(assay({"profile", "config.json", "--filter", "train:right", "--tool", tool}), Exits(0));
    return report("assay-profile.json").at("cases").at(0);
  }
};

TEST_F(Profiling, NcuSeesTheCasesKernelsAndNoOthers) {
  if (!find_tool("ncu")) GTEST_SKIP() << "ncu is not installed";
  const Json entry = profiled("ncu");
  const Json& kernels = entry.at("profile").at("kernels");
  ASSERT_EQ(kernels.size(), 2U);
  EXPECT_THAT(kernels[0].at("name").get<std::string>(), HasSubstr("cube_kernel"));
  for (const char* key : {"duration_ns", "dram_percent", "sm_percent", "occupancy_percent", "registers"}) {
    EXPECT_TRUE(kernels[0].contains(key)) << key;
  }
  EXPECT_THAT(execute({require_tool("ncu"), "--import", entry.at("profile").at("file")}),
              ExitsSaying(0, entry.at("id").get<std::string>()));
}

TEST_F(Profiling, NcuTakesAUsersOptionsInAnyLocale) {
  if (!find_tool("ncu")) GTEST_SKIP() << "ncu is not installed";
  configure(R"({"op": "cube", "variants": "right", "passes": "forward"})");
  ASSERT_THAT(execute({"env", "LC_ALL=de_DE.UTF-8", program(), "profile", "config.json", "--tool", "ncu",
                       "--tool-arg=--cache-control=none", "--tool-arg=--metrics=launch__grid_size"}),
              Exits(0));
  EXPECT_LE(report("assay-profile.json").at("/cases/0/profile/kernels/0/occupancy_percent"_json_pointer), 100);
}

TEST_F(Profiling, NsysHoldsTheCasesRangeAndKernels) {
  if (!find_tool("nsys")) GTEST_SKIP() << "nsys is not installed";
  const Json entry = profiled("nsys");
  ASSERT_THAT(
      execute({require_tool("nsys"), "export", "--type=json", "--output=events", entry.at("profile").at("file")}),
      Exits(0));
  const std::string events = read("events");
  for (const std::string& part : Words{entry.at("id"), "measure", "cube_kernel"})
    EXPECT_NE(events.find(part), std::string::npos) << part;
  EXPECT_EQ(events.find("hold_kernel"), std::string::npos);
}

ON_EACH_DEVICE(Doctor);

TEST_P(Doctor, TestsAssayItself) {
  const Outcome outcome = execute({program(), "doctor", "--self-test", "--device", on_gpu() ? "cuda" : "cpu"});
  EXPECT_THAT(outcome, ExitsSaying(0, on_gpu() ? "12 of 12 cases" : "5 of 5 cases"));
  EXPECT_THAT(outcome, ExitsSaying(0, "The self-test passed"));
}

TEST_P(Doctor, MeasuresTheRunner) {
  const auto neighbour = on_gpu() ? open_gpu({}) : nullptr;
  const Outcome outcome =
      execute({"env", "ASSAY_LOCK_DIR=.", program(), "doctor", "--device", on_gpu() ? neighbour->label() : "cpu"});
  for (const char* topic : {"ncu", "Copy ceiling", "Timer error", "Noise", "Smallest slowdown"})
    EXPECT_THAT(outcome, ExitsSaying(0, topic));
  EXPECT_EQ(outcome.out.find("another process is using") != std::string::npos, on_gpu());
}

}  // namespace
}  // namespace assay::test
