// Kernels whose duration or rate is known: for holding a stream, checking the timer and measuring ceilings.

#include "harness/device/gpu_kernels.hpp"

namespace assay::gpu {
namespace {

constexpr int threads = 256;
constexpr int chains = 8;
constexpr int chain_length = 8192;

__device__ std::int64_t now_nanoseconds() {
  std::int64_t now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

__global__ void hold_kernel(HoldFlags* flags, std::int64_t give_up_nanoseconds) {
  const std::int64_t deadline = now_nanoseconds() + give_up_nanoseconds;
  while (!flags->released) {
    if (now_nanoseconds() > deadline) {
      flags->gave_up = 1;
      return;
    }
  }
}

__device__ void pass_time(std::int64_t nanoseconds) {
  const std::int64_t deadline = now_nanoseconds() + nanoseconds;
  while (now_nanoseconds() < deadline) {
  }
}

__global__ void spin_kernel(std::int64_t nanoseconds) {
  if (nanoseconds != 0) pass_time(nanoseconds);
}

__global__ void copy_late_kernel(LateCopies copies) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
  if (copies.count != 0) pass_time(100'000);
  for (std::size_t span = 0; span < copies.count; ++span) {
    const auto [target, source, bytes] = copies.spans[span];
    for (std::size_t i = threadIdx.x; i < bytes; i += blockDim.x) target[i] = source[i];
  }
}

__global__ void copy_kernel(uint4* target, const uint4* source, std::size_t count) {
  const std::size_t i = std::size_t{blockIdx.x} * threads + threadIdx.x;
  if (i < count) target[i] = source[i];
}

__global__ void multiply_add_kernel(float* sink, float factor) {
  float values[chains];
  for (int i = 0; i < chains; ++i) values[i] = static_cast<float>(threadIdx.x + i);
#pragma unroll 64
  for (int step = 0; step < chain_length; ++step) {
    for (float& value : values) value = fmaf(value, factor, 0.37F);
  }
  float sum = 0;
  for (const float value : values) sum += value;
  if (sum < 0) *sink = sum;  // Never, but the compiler can't know
}

}  // namespace

void hold(Queue queue, HoldFlags* flags, std::int64_t give_up_nanoseconds) {
  hold_kernel<<<1, 1, 0, queue.stream>>>(flags, give_up_nanoseconds);
}

void copy_late(Queue queue, const LateCopies& copies) { copy_late_kernel<<<1, 1024, 0, queue.stream>>>(copies); }

void spin(Queue queue, std::int64_t nanoseconds) { spin_kernel<<<1, 1, 0, queue.stream>>>(nanoseconds); }

void copy(Queue queue, void* target, const void* source, std::size_t bytes) {
  const std::size_t count = bytes / sizeof(uint4);
  copy_kernel<<<static_cast<unsigned>((count + threads - 1) / threads), threads, 0, queue.stream>>>(
      static_cast<uint4*>(target), static_cast<const uint4*>(source), count);
}

double multiply_add_load(Queue queue, float* sink) {
  const int blocks = queue.multiprocessors * 16;
  multiply_add_kernel<<<blocks, threads, 0, queue.stream>>>(sink, 0.999F);
  return 2.0 * blocks * threads * chains * chain_length;
}

}  // namespace assay::gpu
