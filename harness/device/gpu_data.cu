// Making and inspecting tensors where they lie, since moving a large one would take longer than everything else.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cub/block/block_reduce.cuh>

#include <stdexcept>
#include "harness/data/host_tensor.hpp"
#include "harness/device/gpu_kernels.hpp"

namespace assay::gpu {
namespace {

constexpr int threads = 256;

unsigned blocks_for(Queue queue, std::int64_t count) {
  return static_cast<unsigned>(
      std::clamp<std::int64_t>((count + threads - 1) / threads, 1, queue.multiprocessors * 32));
}

template <class Body>
__device__ void for_each_index(std::int64_t count, Body body) {
  const std::int64_t stride = std::int64_t{gridDim.x} * threads;
#pragma unroll 4
  for (std::int64_t i = std::int64_t{blockIdx.x} * threads + threadIdx.x; i < count; i += stride) body(i);
}

__device__ void add_block_sum(unsigned long long part, Totals* totals) {
  using Reduce = cub::BlockReduce<unsigned long long, threads>;
  __shared__ Reduce::TempStorage storage;
  const unsigned long long sum = Reduce(storage).Sum(part);
  if (threadIdx.x == 0) atomicAdd(&totals->sum, sum);
}

template <class T>
__global__ void generate_kernel(T* values, std::int64_t count, Distribution distribution, std::uint64_t key) {
  for_each_index(count, [&](std::int64_t i) { values[i] = T(distribution.draw_float(key, i)); });
}

template <class Bits>
__global__ void hash_kernel(const Bits* bits, std::int64_t count, Totals* totals) {
  unsigned long long sum = 0;
  for_each_index(count, [&](std::int64_t i) { sum += hash_term(bits[i], i); });
  add_block_sum(sum, totals);
}

template <class Bits>
__global__ void match_kernel(const Bits* bits, Bits wanted, const Bits* other, Bits other_wanted, std::int64_t count,
                             Totals* totals) {
  unsigned long long matches = 0;
  for_each_index(count, [&](std::int64_t i) {
    if (bits[i] != wanted || (other && other[i] != other_wanted)) return;
    if (matches++ == 0) atomicMin(&totals->least, static_cast<unsigned long long>(i));
  });
  add_block_sum(matches, totals);
}

}  // namespace

void generate(Queue queue, const Tensor& floats, const Distribution& distribution, std::uint64_t key) {
  const auto launch = [&](auto* values) {
    generate_kernel<<<blocks_for(queue, floats.size()), threads, 0, queue.stream>>>(values, floats.size(), distribution,
                                                                                    key);
  };
  switch (floats.dtype()) {
    case DType::f32:
      return launch(floats.data<float>());
    case DType::f64:
      return launch(floats.data<double>());
    case DType::f16:
      return launch(floats.data<__half>());
    case DType::bf16:
      return launch(floats.data<__nv_bfloat16>());
    case DType::i32:
    case DType::u32:
    case DType::i64:
      throw std::logic_error("integers are generated on the host");
  }
}

void add_hash(Queue queue, const Tensor& tensor, Totals* totals) {
  with_bits(tensor, [&](const auto* bits) {
    hash_kernel<<<blocks_for(queue, tensor.size()), threads, 0, queue.stream>>>(bits, tensor.size(), totals);
  });
}

void add_matches(Queue queue, const Pattern& pattern, const Pattern& also, Totals* totals) {
  const std::int64_t count = pattern.tensor.size();
  with_bits(pattern.tensor, [&](auto* bits) {
    using Bits = std::remove_pointer_t<decltype(bits)>;
    match_kernel<Bits><<<blocks_for(queue, count), threads, 0, queue.stream>>>(
        bits, repeated<Bits>(pattern.byte), static_cast<const Bits*>(also.tensor.data()), repeated<Bits>(also.byte),
        count, totals);
  });
}

}  // namespace assay::gpu
