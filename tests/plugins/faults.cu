#include "faults.hpp"

namespace faults {
namespace {

constexpr int threads = 256;

__global__ void cube_kernel(Cube cube, bool backward) {
  const std::int64_t i = std::int64_t{blockIdx.x} * threads + threadIdx.x;
  if (i < cube.count) backward ? cube.backward(i) : cube.forward(i);
}

/// Each block sums its part, then adds that to `y`.
__global__ void sum_kernel(SumFault fault, const float* x, std::int64_t count, float* y) {
  __shared__ volatile float parts[threads];
  float sum = 0;
  for (std::int64_t i = blockIdx.x * threads + threadIdx.x; i < count; i += gridDim.x * threads) {
    sum = fault == SumFault::half_precision ? to_half_precision(sum + x[i]) : sum + x[i];
  }
  parts[threadIdx.x] = sum;
  for (int half = threads / 2; half > 0; half /= 2) {
    if (fault != SumFault::shared_memory_race) __syncthreads();
    if (threadIdx.x < half) parts[threadIdx.x] = parts[threadIdx.x] + parts[threadIdx.x + half];
  }
  if (threadIdx.x != 0) return;
  if (fault == SumFault::race) {
    *y += parts[0];
  } else {
    atomicAdd(y, parts[0]);
  }
}

cudaStream_t side_stream() {
  static cudaStream_t stream = nullptr;
  if (!stream) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  return stream;
}

cudaStream_t forked_from(cudaStream_t stream) {
  static cudaEvent_t fork = nullptr;
  if (!fork) cudaEventCreateWithFlags(&fork, cudaEventDisableTiming);
  cudaEventRecord(fork, stream);
  cudaStreamWaitEvent(side_stream(), fork);
  return side_stream();
}

}  // namespace

void launch_cube(const Cube& cube, bool backward, cudaStream_t stream) {
  if (cube.count == 0) return;
  if (cube.fault == Fault::side_stream) stream = side_stream();
  if (cube.fault == Fault::default_stream) stream = nullptr;
  if (cube.fault == Fault::unjoined_stream) stream = forked_from(stream);
  const auto blocks = static_cast<unsigned>((cube.count + threads - 1) / threads);
  cube_kernel<<<blocks, cube.fault == Fault::failed_launch ? 2048 : threads, 0, stream>>>(cube, backward);
  if (cube.fault == Fault::synchronises) cudaStreamSynchronize(stream);
}

void launch_sum(SumFault fault, const float* x, std::int64_t count, float* y, cudaStream_t stream) {
  launch_zeros(y, sizeof(float), stream);
  const bool many_blocks = fault == SumFault::race || fault == SumFault::unordered;
  sum_kernel<<<many_blocks ? 2048 : 1, threads, 0, stream>>>(fault, x, count, y);
}

void launch_copy(void* target, const void* source, std::size_t bytes, cudaStream_t stream) {
  cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault, stream);
}

void launch_zeros(void* y, std::size_t bytes, cudaStream_t stream) { cudaMemsetAsync(y, 0, bytes, stream); }

}  // namespace faults
