#include "tests/support/gpu.hpp"

#include "harness/device/cublas.hpp"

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

#if ASSAY_HAS_CUDA
// Blackwell's ceilings, and Ada's for FP8.
TEST(Gpu, CublasLoadsEachKindOfTensorCore) {
  REQUIRE_GPU();
  const std::unique_ptr<Device> gpu = open_gpu({});
  const std::string generation = gpu->describe().compute_capability.value();
  const auto runs = [&](Work::Unit unit) {
    const KnownLoad load = cublas_load(unit, *gpu);
    if (load.operations > 0) load.queue();
    gpu->finish();
    return load.operations > 0;
  };
  EXPECT_TRUE(runs(Work::Unit::f16));
  EXPECT_FALSE(runs(Work::Unit::binary));
  if (std::stod(generation) >= 8.9) {
    for (const auto unit : {Work::Unit::tf32, Work::Unit::bf16, Work::Unit::fp8}) EXPECT_TRUE(runs(unit));
  }
  const KnownLoad integers = cublas_load(Work::Unit::int8, *gpu);
  ASSERT_GT(integers.operations, 0);
  integers.queue();
  int sum_of_ones = 0;
  gpu->copy(&sum_of_ones, integers.result, sizeof sum_of_ones);
  gpu->finish();
  EXPECT_EQ(sum_of_ones, load_side);
}
#endif

}  // namespace
}  // namespace assay::test
