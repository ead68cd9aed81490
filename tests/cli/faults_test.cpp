// Every planted fault, and the check that must catch it. docs/checks.md shows some.

#include <fmt/format.h>

#include "harness/support/text.hpp"
#include "tests/support/gpu.hpp"

namespace assay::test {
namespace {

struct Planted {
  std::string op;
  std::string variant;
  Words caught_by;  ///< The checks that fail, or else the case's status
  std::string settings = R"("passes": "forward")";
  bool gpu_only = false;
};

std::vector<Planted> planted_faults() {
  const std::string forward = R"("passes": "forward")";
  const std::string train = R"("passes": "train")";
  const std::string timed = forward + R"(, "timing": {"enabled": true, "max_seconds": 0.01})";
  return {
      {"cube", "unwritten", {"tolerance", "memory"}},
      {"cube", "skips_last", {"tolerance", "memory"}},
      {"cube", "ragged_tail", {"tolerance", "memory"}},
      {"cube", "one_wrong", {"tolerance"}, forward + R"(, "params": {"n": 1000000})"},
      {"cube", "nan_output", {"tolerance"}},
      {"wide_softmax", "zeros", {"tolerance"}},
      {"total", "half_precision", {"tolerance"}},
      {"cube", "writes_before", {"memory"}},
      {"cube", "writes_past", {"memory"}},
      {"cube", "modifies_input", {"memory"}},
      {"cube", "needs_zeroed_output", {"tolerance"}},
      {"cube", "needs_zeroed_workspace", {"memory"}},
      {"cube", "untracked_needs_zeroes", {"memory"}},
      {"cube", "cached", {"after_timing"}},
      {"cube", "first_calls_only", {"after_timing"}, timed},
      {"cube", "rereads_input", {"in_place"}},
      {"cube", "side_stream", {"stream"}, forward, true},
      {"cube", "default_stream", {"stream"}, forward, true},
      {"cube", "unjoined_stream", {"stream"}, forward, true},
      {"total", "race", {"tolerance"}},
      {"total", "unordered", {"determinism"}},
      {"cube", "ignores_upstream", {"gradient", "forward_backward"}, train},
      {"cube", "gradient_off", {"gradient", "forward_backward"}, train},
      {"cube", "wrong_sign", {"gradient"}, train},
      {"cube_wrong_reference", "same_mistake", {"finite_difference"}, train},
      {"cube", "failed_launch", {"error"}, forward, true},
      {"cube", "illegal_address", {"error"}},
      {"cube", "crash", {"error"}},
      {"cube", "endless_loop", {"timeout"}, forward + R"(, "timeout_seconds": 1)"},
  };
}

ON_EACH_DEVICE(Faults);

TEST_P(Faults, EachIsCaughtByItsCheckAndTheNextCaseStillRuns) {
  std::vector<Planted> faults = planted_faults();
  std::erase_if(faults, [](const Planted& fault) { return fault.gpu_only && !on_gpu(); });
  Words experiments;
  for (const Planted& fault : faults) {
    experiments.push_back(
        fmt::format(R"({{"op": "{}", "variants": "{}", {}}})", fault.op, variant(fault.variant), fault.settings));
    experiments.push_back(fmt::format(R"({{"name": "after {}", "op": "cube", "variants": "{}", "passes": "train"}})",
                                      fault.variant, variant("right")));
  }
  ASSERT_THAT(run_here(join(experiments)), Exits(1));

  const Json cases = report().at("cases");
  ASSERT_EQ(cases.size(), 2 * faults.size());
  for (std::size_t i = 0; i < faults.size(); ++i) {
    const Json& faulty = cases[2 * i];
    SCOPED_TRACE(json_text(faulty));
    const Words caught_by = faulty.at("status") == "fail" ? checks_with(faulty, "fail") : Words{faulty.at("status")};
    EXPECT_THAT(caught_by, testing::IsSupersetOf(faults[i].caught_by));
    EXPECT_FALSE(faulty.contains("timing"));
    EXPECT_EQ(cases[2 * i + 1].at("status"), "pass");
  }
}

TEST_P(Faults, RightVariantsPassEveryEdgeCase) {
  EXPECT_THAT(run_here(fmt::format(R"({{"op": "cube", "params": "edges", "variants": ["{}", "{}"]}})", variant("right"),
                                   variant("prepared"))),
              Exits(0));
}

TEST_P(Faults, AFailingEdgeCaseShrinksToAConfigThatStillFails) {
  ASSERT_THAT(run_here(fmt::format(R"({{"op": "cube", "params": "edges", "passes": "forward", "variants": "{}",
                                        "edge_cases": 4}})",
                                   variant("ragged_tail"))),
              ExitsSaying(1, "a small case that fails too"));
  const Json cases = report().at("cases");
  const auto last =
      std::find_if(cases.rbegin(), cases.rend(), [](const Json& c) { return c.contains("shrunk_config"); });
  ASSERT_NE(last, cases.rend());
  const Json& shrunk = last->at("shrunk_config");
  EXPECT_GT(last->at("params").at("n"), 64);
  EXPECT_EQ(shrunk.at("experiments").at(0).at("params"), Json({{"n", 33}}));
  write("shrunk.json", json_text(shrunk));
  EXPECT_THAT(assay({"run", "shrunk.json", "--device", GetParam()}), Exits(1));
}

}  // namespace
}  // namespace assay::test
