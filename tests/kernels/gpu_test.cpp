#include "tests/support/gpu.hpp"

namespace assay::test {
namespace {

// ./dev test asks this whether the GPU tests ran.
TEST(Gpu, IsPresent) {
  REQUIRE_GPU();
  EXPECT_TRUE(open_gpu({})->is_gpu());
}

TEST(Gpu, ItsTensorCoresAddAsPublished) {
  REQUIRE_GPU();
  const std::unique_ptr<Device> gpu = open_gpu({});
  const TensorCoreSums measured = gpu->tensor_core_sums();
  const std::string generation = gpu->describe().compute_capability.value();
  const bool is_before_hopper = generation.starts_with("7.") || generation.starts_with("8.");
  EXPECT_EQ(measured.group, is_before_hopper ? 8 : 16);
  EXPECT_EQ(measured.extra_bits, is_before_hopper ? 1 : 2);
}

}  // namespace
}  // namespace assay::test
