#include "tests/support/gpu.hpp"

namespace assay::test {
namespace {

// ./dev test asks this whether the GPU tests ran.
TEST(Gpu, IsPresent) {
  REQUIRE_GPU();
  EXPECT_TRUE(open_gpu({}, [] {})->is_gpu());
}

}  // namespace
}  // namespace assay::test
