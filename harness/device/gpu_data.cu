// Making and inspecting tensors where they lie, since moving a large one would take longer than everything else.

#include "harness/device/element_tasks.hpp"
#include "harness/device/gpu_kernels.hpp"
#include "harness/device/gpu_loops.cuh"

namespace assay::gpu {
namespace {

__device__ void add_block_sum(unsigned long long part, Totals* totals) {
  using Reduce = cub::BlockReduce<unsigned long long, threads>;
  __shared__ Reduce::TempStorage storage;
  const unsigned long long sum = Reduce(storage).Sum(part);
  if (threadIdx.x == 0) atomicAdd(&totals->sum, sum);
}

template <class Codec>
__global__ void generate_kernel(typename Codec::Stored* units, std::int64_t count, Codec codec,
                                Distribution distribution, std::uint64_t key, std::int64_t first) {
  for_each_index(count, [&](std::int64_t i) {
    auto bits = codec.encode(distribution.draw_float(key, first + Codec::per_unit * i));
    if constexpr (Codec::per_unit == 2) bits |= codec.encode(distribution.draw_float(key, first + 2 * i + 1)) << 4;
    units[i] = bits;
  });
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

void generate(Queue queue, const Tensor& floats, const Distribution& distribution, std::uint64_t key,
              std::int64_t first) {
  with_codec(floats.dtype(), [&](auto codec) {
    using Codec = decltype(codec);
    const std::int64_t count = floats.size() / Codec::per_unit;
    generate_kernel<<<blocks_for(count), threads, 0, queue.stream>>>(
        static_cast<typename Codec::Stored*>(floats.data()), count, codec, distribution, key, first);
  });
}

void add_hash(Queue queue, const Tensor& tensor, Totals* totals) {
  with_bits(tensor, [&](const auto* bits, std::int64_t count) {
    hash_kernel<<<blocks_for(count), threads, 0, queue.stream>>>(bits, count, totals);
  });
}

void add_matches(Queue queue, const Pattern& pattern, const Pattern& also, Totals* totals) {
  with_bits(pattern.tensor, [&](auto* bits, std::int64_t count) {
    using Bits = std::remove_pointer_t<decltype(bits)>;
    match_kernel<Bits><<<blocks_for(count), threads, 0, queue.stream>>>(bits, repeated<Bits>(pattern.byte),
                                                                        static_cast<const Bits*>(also.tensor.data()),
                                                                        repeated<Bits>(also.byte), count, totals);
  });
}

}  // namespace assay::gpu

namespace assay {

ASSAY_GPU_TASK(ChangeEach<Unchanged>);
ASSAY_GPU_TASK(RowCopy);
ASSAY_GPU_TASK(RowScreen);
ASSAY_GPU_TASK(StridedCopy);

}  // namespace assay
