#include "kernel.hpp"

namespace {

constexpr int threads = 256;

__global__ void kernel(const float* x, float* y, std::int64_t count) {
  const std::int64_t i = std::int64_t{blockIdx.x} * threads + threadIdx.x;
  if (i < count) y[i] = x[i] / (1 + expf(-x[i]));
}

}  // namespace

void launch(const float* x, float* y, std::int64_t count, cudaStream_t stream) {
  if (count > 0) kernel<<<(count + threads - 1) / threads, threads, 0, stream>>>(x, y, count);
}
