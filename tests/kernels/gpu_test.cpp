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
  const auto memory = gpu->allocate(cublas_load_bytes);
  gpu->fill(memory.get(), 1, cublas_load_bytes);
  const auto runs = [&](Work::Unit unit) { return cublas_load(unit, memory.get(), gpu->stream()) > 0; };
  EXPECT_TRUE(runs(Work::Unit::f16));
  EXPECT_FALSE(runs(Work::Unit::binary));
  if (std::stod(generation) >= 8.9) {
    for (const auto unit : {Work::Unit::tf32, Work::Unit::bf16, Work::Unit::fp8}) EXPECT_TRUE(runs(unit));
  }
  ASSERT_TRUE(runs(Work::Unit::int8));
  int sum_of_ones = 0;
  gpu->copy(&sum_of_ones, memory.get() + sizeof(float) * load_side * load_side, sizeof sum_of_ones);
  gpu->finish();
  EXPECT_EQ(sum_of_ones, load_side);
}
#endif

}  // namespace
}  // namespace assay::test
