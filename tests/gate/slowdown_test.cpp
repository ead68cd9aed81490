#include "harness/compare/slowdown.hpp"

#include <gmock/gmock.h>

#include "harness/compare/symptoms.hpp"
#include "harness/export/exports.hpp"

namespace assay::test {
namespace {

using testing::HasSubstr;
using Counters = std::map<std::string, double>;

/// An element-wise kernel, as Nsight Compute saw it on an H200.
CaseRecord usual_case() {
  const KernelTime kernel{.name = "twice",
                          .median_ns = 45'000,
                          .grid = {16384, 1, 1},
                          .block = {256, 1, 1},
                          .registers = 16,
                          .shared_bytes = 0,
                          .local_bytes = 0,
                          .occupancy_percent = 100,
                          .code = "a"};
  const Counters counters{{"dram_bytes", 1.37e8},
                          {"l2_bytes", 2.02e8},
                          {"bank_conflicts", 0},
                          {"instructions", 6e6},
                          {"threads_per_instruction", 32},
                          {"issue_percent", 13},
                          {"load_use_percent", 100},
                          {"store_use_percent", 100},
                          {"load_sectors", 2.1e6},
                          {"store_sectors", 2.1e6},
                          {"atomic_sectors", 0},
                          {"local_sectors", 0},
                          {"f64_percent", 0},
                          {"cycles", 1.2e7},
                          {"stall_long_scoreboard", 85},
                          {"stall_barrier", 0}};
  CaseRecord record{.id = "case", .device = "cuda:0"};
  record.timing = {.median_ns = 46'000, .process_medians_ns = {46'000}, .host_ns = 9'000, .kernels = {kernel}};
  record.profile = {
      "ncu", "a.ncu-rep", {{{.name = "twice", .duration_ns = 45'000, .dram_percent = 30, .counters = counters}}}};
  return record;
}

CaseRecord slower_case(const Counters& changes = {}) {
  CaseRecord record = usual_case();
  record.timing->median_ns = record.timing->process_medians_ns[0] = 91'000;
  record.timing->kernels[0].median_ns = 90'000;
  for (const auto& [name, value] : changes) record.profile->kernels->at(0).counters[name] = value;
  return record;
}

std::string cause_of(const CaseRecord& after, bool waits_for_host = false) {
  return explain_slowdown(usual_case(), after, {.multiprocessors = 132}, waits_for_host).cause;
}

TEST(Slowdown, AGateAndAProfileNameEachSymptomAlike) {
  const std::map<std::string, Counters> symptoms{
      {"f64 arithmetic", {{"f64_percent", 53}, {"instructions", 9.6e7}, {"issue_percent", 71}}},
      {"register spills", {{"local_sectors", 1e6}, {"l2_bytes", 2.5e8}}},
      {"atomics", {{"atomic_sectors", 2.6e5}, {"instructions", 9e6}}},
      {"bank conflicts", {{"bank_conflicts", 1.6e8}, {"cycles", 1.7e8}}},
      {"uncoalesced accesses", {{"load_use_percent", 12.5}, {"load_sectors", 1.7e7}, {"l2_bytes", 1.4e9}}},
      {"divergent branches", {{"threads_per_instruction", 1.8}, {"instructions", 2.4e8}, {"issue_percent", 92}}},
      {"instructions", {{"instructions", 1.7e8}, {"issue_percent", 93}}},
      {"low occupancy", {{"max_occupancy_percent", 25}}},
      {"waits at barriers", {{"stall_barrier", 120}}}};
  for (const auto& [words, changes] : symptoms) {
    const CaseRecord after = slower_case(changes);
    EXPECT_THAT(cause_of(after), testing::StartsWith("Likeliest cause: " + words));
    Figures figures;
    figures.add(after.profile->kernels->at(0));
    EXPECT_THAT(limiter_of(figures).value_or(""), testing::StartsWith(words));
  }
  EXPECT_THAT(cause_of(slower_case({{"l2_bytes", 4e8}})), HasSubstr("memory traffic"));
  EXPECT_THAT(cause_of(slower_case({{"dram_bytes", 2e8}})), HasSubstr("cache misses"));
}

TEST(Slowdown, LaunchesAloneNameManyCauses) {
  const std::map<std::string, std::function<void(TimingRecord&)>> causes{
      {"an added launch of copy",
       [](auto& timing) {
         timing.kernels = {usual_case().timing->kernels[0], {.name = "copy", .median_ns = 44'000}};
       }},
      {"more launches (1, then 4)", [](auto& timing) { timing.kernels[0].launches = 4; }},
      {"register spills", [](auto& timing) { timing.kernels[0].local_bytes = 64; }},
      {"too few blocks",
       [](auto& timing) {
         timing.kernels[0].grid = {16, 1, 1};
       }},
      {"low occupancy", [](auto& timing) { timing.kernels[0].occupancy_percent = 25; }},
      {"twice has given way to other", [](auto& timing) { timing.kernels[0].name = "other"; }},
      {"other machine code", [](auto& timing) { timing.kernels[0].code = "b"; }},
      {"the same machine code", [](auto& /*timing*/) {}},
      {"waits for the GPU",
       [](auto& timing) { timing = {.median_ns = 91'000, .held = false, .kernels = usual_case().timing->kernels}; }}};
  for (const auto& [words, plant] : causes) {
    CaseRecord after = slower_case();
    after.profile.reset();
    plant(after.timing.value());
    EXPECT_THAT(cause_of(after), HasSubstr(words));
  }
  EXPECT_THAT(cause_of(usual_case(), true), HasSubstr("the host"));
}

TEST(Slowdown, TheCommentAndThePageLeadWithTheCause) {
  const Reports reports{{.file = "a.json", .cases = {usual_case()}},
                        {.file = "b.json", .cases = {slower_case({{"atomic_sectors", 1e6}})}}};
  EXPECT_THAT(markdown_format().write(reports, {}), HasSubstr("| <code>Likeliest cause: atomics"));
  EXPECT_THAT(html_format().write(reports, {}), HasSubstr(R"("why":["Likeliest cause: atomics)"));
}

}  // namespace
}  // namespace assay::test
