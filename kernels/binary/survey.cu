// One pass over both operands before the wgmma kernel: it counts each row's ones, and copies rows that aren't aligned.

#include "kernels/binary/product.cuh"
#include "kernels/binary/tuning.hpp"

namespace assay::kernels::binary {
namespace {

constexpr int warps = 8;
constexpr int loads_in_flight = tuning.survey_loads_in_flight;

__global__ void survey_kernel(Product product, WgmmaScratch scratch, bool copy_a, bool copy_b) {
  // In this order, the next kernel can read the operands at once, even if an earlier one of this call wrote them.
  grid_dependency_sync();
  launch_dependent_grids();
  const int lane = threadIdx.x % warp_lanes;
  const std::int64_t row = std::int64_t{blockIdx.x} * warps + threadIdx.x / warp_lanes;
  if (row - product.m >= product.n) return;
  const bool in_a = row < product.m;
  const Word* source = in_a ? product.a + row * product.words : product.b + (row - product.m) * product.words;
  Word* copy = (in_a ? copy_a : copy_b) ? scratch.copies + row * scratch.pitch : nullptr;

  int ones = 0;
  for (int first = lane; first < scratch.pitch; first += loads_in_flight * warp_lanes) {
    Word loaded[loads_in_flight];
#pragma unroll
    for (int i = 0; i < loads_in_flight; ++i)
      loaded[i] = first + i * warp_lanes < product.words ? source[first + i * warp_lanes] : 0;
#pragma unroll
    for (int i = 0; i < loads_in_flight; ++i) {
      ones += __popc(loaded[i]);
      if (copy && first + i * warp_lanes < scratch.pitch) copy[first + i * warp_lanes] = loaded[i];
    }
  }
  ones = sum_lanes(ones);
  if (lane == 0) scratch.ones[row] = ones;
}

}  // namespace

void survey_rows(const Product& product, const WgmmaScratch& scratch, Launcher& launcher) {
  launcher.launch(survey_kernel, ceil_div(std::int64_t{product.m} + product.n, warps), warps * warp_lanes, product,
                  scratch, !rows_are_aligned(product.a, product.words), !rows_are_aligned(product.b, product.words));
}

}  // namespace assay::kernels::binary
