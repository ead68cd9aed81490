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

TEST_P(Timing, TheCleanAndSustainedModesHaveIdsOfTheirOwn) {
  ASSERT_THAT(run_here(fmt::format(R"({{"op": "cube", "passes": "forward", "variants": "{}", "timing":
      {{"enabled": true, "mode": ["cold_clean", "sustained"], "sustain_seconds": 0.05, "max_samples": 3}}}})",
                                   variant("right"))),
              Not(ExitsSaying(0, "includes launch latency")));
  EXPECT_THAT(each(report(), "id"), ElementsAre(testing::EndsWith(":cold_clean"), testing::EndsWith(":sustained")));
  const Json clean = report().at("cases").at(0).at("timing");
  const Json sustained = report().at("cases").at(1).at("timing");
  EXPECT_EQ(clean.at("calls_per_sample"), 1);
  EXPECT_EQ(clean.contains("host_ns"), on_gpu());
  EXPECT_FALSE(clean.contains("burst_ns"));
  EXPECT_GT(sustained.at("burst_ns"), 0);
  EXPECT_GT(sustained.at("calls_per_sample"), 1);
  EXPECT_GT(sustained.at("warm_up_samples"), 0);
}

TEST_P(Timing, KernelsAreTracedOrItSaysWhyNot) {
  ASSERT_THAT(run_here(fmt::format(R"({{"op": "cube", "passes": "train", "variants": "{}", "timing":
      {{"enabled": true, "kernels": true, "mode": ["cold", "hot", "graph"], "max_samples": 3}}}})",
                                   variant("right"))),
              ExitsSaying(0, on_gpu() ? "registers" : "can't be traced: the CPU has no kernels"));
  if (!on_gpu()) return;
  for (const Json cases = report().at("cases"); const Json& entry : cases) {
    double launches = 0;
    for (const Json& kernel : entry.at("timing").at("kernels")) {
      launches += kernel.at("launches").get<double>();
      EXPECT_GT(kernel.at("median_ns"), 0);
      EXPECT_GT(kernel.at("registers"), 0);
      EXPECT_TRUE(kernel.contains("local_bytes")) << kernel;
    }
    EXPECT_EQ(launches, 2) << entry.at("id");
  }
}

TEST(TimingWarnings, NameWhatARealProgramWouldMeet) {
  using testing::IsEmpty;
  const auto says = [](const char* text) { return ElementsAre(HasSubstr(text)); };
  EXPECT_THAT((TimingRecord{.median_ns = 20e3, .host_ns = 500e3}.warnings()), says("500 us on the host"));
  EXPECT_THAT((TimingRecord{.median_ns = 600e3, .host_ns = 500e3}.warnings()), IsEmpty());
  EXPECT_THAT((TimingRecord{.median_ns = 2e3, .host_ns = 4e3}.warnings()), IsEmpty());
  TimingRecord product{.median_ns = 330e3, .unit = "bf16", .share_of_ceiling = 0.8, .ceiling = "bf16_gop_s"};
  EXPECT_THAT(product.warnings(), says("the mode \"sustained\""));
  product.mode = Mode::sustained;
  product.burst_ns = 330e3;
  EXPECT_THAT(product.warnings(), IsEmpty());
  product.median_ns = 386e3;
  EXPECT_THAT(product.warnings(), says("17% slower under sustained load"));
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
