#pragma once

#include "harness/device/device.hpp"
#include "tests/support/sandbox.hpp"

/// Skips the test without a GPU, or fails it under ASSAY_REQUIRE_GPU=1.
#define REQUIRE_GPU()                                                        \
  if (const auto obstacle = ::assay::gpu_obstacle()) {                       \
    if (::assay::test::gpu_is_required()) FAIL() << "no GPU: " << *obstacle; \
    GTEST_SKIP() << "no GPU: " << *obstacle;                                 \
  }

namespace assay::test {

inline bool gpu_is_required() {
  const char* value = std::getenv("ASSAY_REQUIRE_GPU");
  return value != nullptr && std::string_view(value) == "1";
}

class OnGpu : public Sandbox {
 protected:
  void SetUp() override { REQUIRE_GPU(); }
};

/// For tests that run once with `--device cpu` and once with `--device cuda`.
class OnEachDevice : public Sandbox, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    if (on_gpu()) REQUIRE_GPU();
  }

  static bool on_gpu() { return GetParam() != "cpu"; }

  /// The faults plugin's name for a variant on this device.
  static std::string variant(const std::string& name) { return on_gpu() ? name : "cpu_" + name; }

  [[nodiscard]] Outcome run_here(const std::string& experiments) const {
    return run(experiments, {"--device", GetParam()});
  }
};

#define ON_EACH_DEVICE(suite)                          \
  class suite : public ::assay::test::OnEachDevice {}; \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::Values("cpu", "cuda"), [](const auto& each) { return each.param; })

}  // namespace assay::test
