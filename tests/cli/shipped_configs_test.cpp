#include <regex>

#include "harness/config/config.hpp"
#include "harness/driver/preflight.hpp"
#include "tests/support/gpu.hpp"

namespace assay::test {
namespace {

/// The shipped configs in one folder whose op families this build has.
Words configs_in(const std::string& folder) {
  Words names;
  for (const auto& file : std::filesystem::directory_iterator(installed("share/assay/configs/" + folder))) {
    const std::string name = file.path().stem();
    if (file.path().extension() == ".json" && has_family(name.substr(0, name.find('-')))) names.push_back(file.path());
  }
  std::ranges::sort(names);
  return names;
}

/// Some configs name variants that only Hopper has. Elsewhere the run says that those are missing, and nothing else is.
MATCHER(PassesWhatThisCardRuns, "") {
  if (arg.exit != 3) return arg.exit == 0;
  const std::string rest = std::regex_replace(arg.out, std::regex("No case of the variant (wgmma|cluster) .*"), "");
  return rest != arg.out && !std::regex_search(rest, std::regex("No case of|can't judge|[1-9][0-9]* failed"));
}

TEST_F(Sandbox, EveryShippedConfigIsAccepted) {
  for (const char* folder : {"edge", "perf"}) {
    for (const std::string& config : configs_in(folder))
      EXPECT_NO_THROW(validate_data(make_plan(read_config(config), true))) << config;
  }
}

ON_EACH_DEVICE(Conformance);

TEST_P(Conformance, PassesOnEveryVariant) {
  for (const std::string& config : configs_in("conformance")) {
    EXPECT_THAT(assay({"run", config, "--no-timing", "--device", GetParam()}), Exits(0));
    EXPECT_THAT(checks_with(report().at("cases").at(0), "pass"), testing::Contains("expected"));
  }
}

TEST_F(OnGpu, EveryEdgeConfigPasses) {
  Words left_out;
  for (const std::string& config : configs_in("edge")) {
    const Outcome outcome = assay({"run", config, "--device", "cuda"});
    if (!gpu_is_required() && outcome.err.find("too large for memory") != std::string::npos) {
      left_out.push_back(outcome.err);
    } else {
      EXPECT_THAT(outcome, PassesWhatThisCardRuns()) << config;
    }
  }
  if (!left_out.empty()) GTEST_SKIP() << "this GPU is too small for some: " << testing::PrintToString(left_out);
}

// Compute capability 7.5 gives a block 64 KiB.
TEST_F(OnGpu, EveryKernelFitsTheSmallestCardsSharedMemory) {
  for (const std::string& config : configs_in("edge")) {
    if (config.ends_with("-large.json") || config.ends_with("-accuracy.json")) continue;
    EXPECT_THAT(execute({"env", "ASSAY_MAX_SHARED_BYTES=65536", program(), "run", config, "--device", "cuda"}),
                PassesWhatThisCardRuns())
        << config;
  }
}

}  // namespace
}  // namespace assay::test
