// Making and inspecting tensors where they lie, since moving a large one would take longer than everything else.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cub/block/block_reduce.cuh>

#include <stdexcept>
#include "harness/core/minifloat.hpp"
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
  for (std::int64_t i = std::int64_t{blockIdx.x} * threads + threadIdx.x; i < count; i += stride) body(i);
}

__device__ void add_block_sum(unsigned long long part, Totals* totals) {
  using Reduce = cub::BlockReduce<unsigned long long, threads>;
  __shared__ Reduce::TempStorage storage;
  const unsigned long long sum = Reduce(storage).Sum(part);
  if (threadIdx.x == 0) atomicAdd(&totals->sum, sum);
}

/// CUDA's conversions drop a NaN's sign, which the host's keep.
template <class T, class Bits, Bits quiet_nan>
struct Rounded {
  using Stored = Bits;
  static constexpr int per_unit = 1;

  __device__ Bits operator()(double value) const {
    if (value != value) return quiet_nan | Bits{signbit(value)} << (8 * sizeof(Bits) - 1);
    const T rounded = sizeof(T) == sizeof(double) ? T(value) : T(static_cast<float>(value));
    Bits bits;
    memcpy(&bits, &rounded, sizeof bits);
    return bits;
  }
};

template <class Format, int per_byte = 1>
struct Encoded {
  using Stored = std::uint8_t;
  static constexpr int per_unit = per_byte;
  Format format;

  __device__ unsigned operator()(double value) const { return format.encode(value); }
};

template <class Store>
__global__ void generate_kernel(typename Store::Stored* units, std::int64_t count, Store store,
                                Distribution distribution, std::uint64_t key) {
  for_each_index(count, [&](std::int64_t i) {
    auto bits = store(distribution.draw_float(key, Store::per_unit * i));
    if constexpr (Store::per_unit == 2) bits |= store(distribution.draw_float(key, 2 * i + 1)) << 4;
    units[i] = bits;
  });
}

template <class Task>
__global__ void task_kernel(std::int64_t count, Task task) {
  for_each_index(count, task);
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
  const auto launch = [&](auto store) {
    using Store = decltype(store);
    const std::int64_t count = floats.size() / Store::per_unit;
    generate_kernel<<<blocks_for(queue, count), threads, 0, queue.stream>>>(
        static_cast<typename Store::Stored*>(floats.data()), count, store, distribution, key);
  };
  switch (floats.dtype()) {
    case DType::f32:
      return launch(Rounded<float, std::uint32_t, 0x7FC00000>());
    case DType::f64:
      return launch(Rounded<double, std::uint64_t, 0x7FF8000000000000>());
    case DType::f16:
      return launch(Rounded<__half, std::uint16_t, 0x7E00>());
    case DType::bf16:
      return launch(Rounded<__nv_bfloat16, std::uint16_t, 0x7FC0>());
    case DType::e4m3:
      return launch(Encoded<MiniFloat>{e4m3_format});
    case DType::e5m2:
      return launch(Encoded<MiniFloat>{e5m2_format});
    case DType::e8m0:
      return launch(Encoded<ScaleFormat>{});
    case DType::e2m1:
      return launch(Encoded<MiniFloat, 2>{e2m1_format});
    case DType::i32:
    case DType::u32:
    case DType::i64:
    case DType::i8:
    case DType::u8:
    case DType::boolean:
      throw std::logic_error("integers are generated on the host");
  }
}

void add_hash(Queue queue, const Tensor& tensor, Totals* totals) {
  with_bits(tensor, [&](const auto* bits, std::int64_t count) {
    hash_kernel<<<blocks_for(queue, count), threads, 0, queue.stream>>>(bits, count, totals);
  });
}

void add_matches(Queue queue, const Pattern& pattern, const Pattern& also, Totals* totals) {
  with_bits(pattern.tensor, [&](auto* bits, std::int64_t count) {
    using Bits = std::remove_pointer_t<decltype(bits)>;
    match_kernel<Bits><<<blocks_for(queue, count), threads, 0, queue.stream>>>(
        bits, repeated<Bits>(pattern.byte), static_cast<const Bits*>(also.tensor.data()), repeated<Bits>(also.byte),
        count, totals);
  });
}

void for_each(Queue queue, std::int64_t count, const ElementTask& task) {
  std::visit([&](auto body) { task_kernel<<<blocks_for(queue, count), threads, 0, queue.stream>>>(count, body); },
             task);
}

}  // namespace assay::gpu
