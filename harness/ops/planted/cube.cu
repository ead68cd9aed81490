#include "harness/ops/planted/cube.hpp"

namespace assay::ops::planted {
namespace {

__global__ void cube_kernel(Cube cube) {
  const std::int64_t i = std::int64_t{blockIdx.x} * Cube::tile + threadIdx.x;
  if (i < cube.count) cube(i);
}

}  // namespace

void launch(const Cube& cube, cudaStream_t stream) {
  constexpr int too_many_threads = 2048;
  const auto blocks = static_cast<unsigned>(cube.count / Cube::tile + 1);
  const int threads = cube.fault == Fault::failed_launch ? too_many_threads : Cube::tile;
  cube_kernel<<<blocks, threads, 0, cube.fault == Fault::wrong_stream ? cudaStreamPerThread : stream>>>(cube);
}

}  // namespace assay::ops::planted
