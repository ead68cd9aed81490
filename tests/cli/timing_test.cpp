#include <fmt/format.h>

#include "tests/support/gpu.hpp"

namespace assay::test {
namespace {

ON_EACH_DEVICE(Timing);

TEST_P(Timing, EachModeKeepsItsSamplesAndRates) {
  ASSERT_THAT(run_here(fmt::format(R"({{"op": "cube", "passes": "forward", "variants": "{}", "timing":
      {{"enabled": true, "mode": ["cold", "hot", "graph"], "min_samples": 7, "max_samples": 7}}}})",
                                   variant("prepared"))),
              Exits(0));
  EXPECT_THAT(each(report(), "status"), ElementsAre("pass", "pass", on_gpu() ? "pass" : "skipped"));
  for (const Json cases = report().at("cases"); const Json& entry : cases) {
    if (entry.at("status") != "pass") continue;
    const Json& timing = entry.at("timing");
    auto samples = timing.at("samples_ns").get<std::vector<double>>();
    std::ranges::sort(samples);
    ASSERT_EQ(samples.size(), 7U);
    EXPECT_EQ(timing.at("median_ns"), samples[3]);
    EXPECT_EQ(timing.at("process_medians_ns"), Json::array({samples[3]}));
    EXPECT_EQ(timing.at("bytes"), 8000);
    EXPECT_DOUBLE_EQ(timing.at("gb_s"), 8000 / samples[3]);
    EXPECT_TRUE(timing.at("held"));
    EXPECT_TRUE(timing.contains("prepare_ns"));
  }
}

TEST_F(OnGpu, TheTimerReadsKnownDurations) {
  ASSERT_THAT(run(R"({"op": "cube", "variants": "right", "timing": {"enabled": true}})", {}), Exits(0));
  const Json timer = report().at("environment").at("timer");
  EXPECT_GT(timer.at("empty_launch_ns"), 0);
  ASSERT_EQ(timer.at("known_durations").size(), 4U);
  for (const Json& known : timer.at("known_durations")) {
    const double truth = known.at("true_ns");
    EXPECT_NEAR(known.at("read_ns"), truth, std::max(3000.0, truth / 100));
  }
}

TEST_F(OnGpu, AVariantThatSynchronisesIsTimedWithoutTheHold) {
  EXPECT_THAT(
      run(R"({"op": "cube", "variants": "synchronises", "passes": "forward", "timing": {"enabled": true}})", {}),
      ExitsSaying(0, "includes launch latency"));
  EXPECT_FALSE(only_case().at("timing").at("held"));
}

TEST_F(OnGpu, InputsAreTheSameBytesAsOnTheHost) {
  ASSERT_THAT(run(R"({"op": "rna_loss_logits", "dtype": ["f32", "f16", "bf16"], "passes": "train",
      "variants": ["tuned", "cpu"], "params": {"data": ["plain", "wide", "ties", "tiny", "infinities"]}})",
                  {}),
              Exits(0));
  const Json cases = report().at("cases");
  for (std::size_t i = 0; i < cases.size(); i += 2) EXPECT_EQ(cases[i].at("hashes"), cases[i + 1].at("hashes"));
}

}  // namespace
}  // namespace assay::test
