#include <cuda/std/chrono>
#include <stdexcept>

#include "paced.hpp"

namespace paced {
namespace {

__device__ long long started;

__device__ long long now() {
  return cuda::std::chrono::system_clock::now().time_since_epoch() / cuda::std::chrono::nanoseconds(1);
}

__global__ void start_kernel() { started = now(); }

__global__ void wait_kernel(double slowdown) {
  constexpr long long outside_the_stamps_ns = 3500;  // The launch of the first kernel and the end of this one
  const long long arrived = now();
  while (now() - arrived < slowdown * (arrived - started + outside_the_stamps_ns)) {
  }
}

}  // namespace

void stretched_loss(const assay::kernels::RnaArgs& args, assay::kernels::Workspace workspace, cudaStream_t stream,
                    double slowdown) {
  start_kernel<<<1, 1, 0, stream>>>();
  const assay::kernels::Status status = rna_loss_fused(args, workspace, stream);
  if (!status.ok()) throw std::runtime_error(status.message());
  wait_kernel<<<1, 1, 0, stream>>>(slowdown);
}

}  // namespace paced
