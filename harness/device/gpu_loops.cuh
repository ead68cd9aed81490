#pragma once

// The GPU's side of `Executor::for_each` and `Executor::fold`. A source file instantiates them for its tasks.

#include <cub/block/block_reduce.cuh>

#include "harness/device/device.hpp"
#include "harness/device/executor.hpp"

namespace assay::gpu {

inline constexpr int threads = 256;

inline unsigned blocks_for(std::int64_t count, std::int64_t max_blocks = 4096) {
  return static_cast<unsigned>(std::clamp<std::int64_t>((count + threads - 1) / threads, 1, max_blocks));
}

template <class Body>
__device__ void for_each_index(std::int64_t count, Body body) {
  const std::int64_t stride = std::int64_t{gridDim.x} * threads;
  for (std::int64_t i = std::int64_t{blockIdx.x} * threads + threadIdx.x; i < count; i += stride) body(i);
}

template <class Task>
__global__ void task_kernel(std::int64_t count, Task task) {
  for_each_index(count, task);
}

template <class Task, class Total>
__global__ void fold_kernel(std::int64_t count, Task task, Total* totals) {
  using Reduce = cub::BlockReduce<Total, threads>;
  __shared__ typename Reduce::TempStorage storage;
  Total own{};
  for_each_index(count, [&](std::int64_t i) { task(own, i); });
  own = Reduce(storage).Reduce(own, [](Total total, const Total& part) {
    total.merge(part);
    return total;
  });
  if (threadIdx.x == 0) totals[blockIdx.x] = own;
}

template <class Task>
void for_each(Device& device, std::int64_t count, const Task& task) {
  task_kernel<<<blocks_for(count), threads, 0, device.stream()>>>(count, task);
}

template <class Task>
typename Task::Total fold(Device& device, std::int64_t count, const Task& task) {
  using Total = typename Task::Total;
  std::vector<Total> parts(blocks_for(count, 1024));
  const std::shared_ptr<std::byte> memory = device.allocate(parts.size() * sizeof(Total));
  fold_kernel<<<parts.size(), threads, 0, device.stream()>>>(count, task, reinterpret_cast<Total*>(memory.get()));
  device.copy(parts.data(), memory.get(), parts.size() * sizeof(Total));
  device.finish();
  Total total{};
  for (const Total& part : parts) total.merge(part);
  return total;
}

}  // namespace assay::gpu

#define ASSAY_GPU_TASK(Task) template void gpu::for_each(Device&, std::int64_t, const Task&)
#define ASSAY_GPU_FOLD(Task) template Task::Total gpu::fold(Device&, std::int64_t, const Task&)
