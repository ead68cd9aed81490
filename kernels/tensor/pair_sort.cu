#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>

#include "kernels/common/math.cuh"
#include "kernels/tensor/pair_sort.cuh"

namespace assay::kernels {
namespace {

struct SegmentStart {
  int length;
  __host__ __device__ int operator()(int segment) const { return segment * length; }
};

constexpr int max_counted = 16384;  // Measured on an H100 SXM
constexpr int counting_threads = 256;
constexpr int ranked_together = 16;

/// A key's rank is the number that come before it. A block ranks a few neighbours, and its threads share the others.
__global__ __launch_bounds__(counting_threads) void counting_kernel(PairSort::Pairs from, PairSort::Pairs to,
                                                                    int count) {
  __shared__ int ranks[ranked_together];
  launch_dependent_grids();
  if (threadIdx.x < ranked_together) ranks[threadIdx.x] = 0;
  __syncthreads();
  grid_dependency_sync();
  const int first = blockIdx.x * ranked_together;
  unsigned keys[ranked_together];
  int before[ranked_together] = {};
#pragma unroll
  for (int i = 0; i < ranked_together; ++i) keys[i] = from.keys[min(first + i, count - 1)];
#pragma unroll 4
  for (int other = threadIdx.x; other < count; other += counting_threads) {
    // An earlier key also counts if it is equal. Those from `first` on are counted as later, and put right below.
    const int key = static_cast<int>(from.keys[other]) - (other < first);
#pragma unroll
    for (int i = 0; i < ranked_together; ++i) before[i] += key < static_cast<int>(keys[i]);
  }
#pragma unroll
  for (int i = 0; i < ranked_together; ++i) {
    const int of_warp = sum_lanes(before[i]);
    if (threadIdx.x % warp_lanes == 0) atomicAdd(&ranks[i], of_warp);
  }
  __syncthreads();
  const int mine = first + threadIdx.x;
  if (threadIdx.x >= ranked_together || mine >= count) return;
  const unsigned key = from.keys[mine];
  int rank = ranks[threadIdx.x];
#pragma unroll
  for (int i = 0; i < ranked_together; ++i) rank += i < threadIdx.x && keys[i] == key;
  to.keys[rank] = key;
  to.values[rank] = from.values[mine];
}

}  // namespace

PairSort PairSort::up_to(Arena& arena, int count, std::int64_t max_key) {
  PairSort sorter(arena, count, 0, 64 - __builtin_clzll(max_key | 1));
  sorter.counts_ = count <= max_counted;
  return sorter;
}

PairSort::PairSort(Arena& arena, int count, int first_bit, int end_bit, int segments)
    : length_(count / segments), first_bit_(first_bit), end_bit_(end_bit), segmented_(segments > 1) {
  for (Pairs& side : sides_) side = {arena.take<unsigned>(count), arena.take<int>(count)};
  Pairs unused{};
  if (run(nullptr, scratch_bytes_, segments, unused, nullptr) != cudaSuccess)
    cudaGetLastError();  // The call reports it
  scratch_ = arena.take<std::byte>(static_cast<std::int64_t>(scratch_bytes_) + 1);
}

PairSort::Pairs PairSort::queue(Launcher& launcher, int segments) const {
  if (counts_) {
    launcher.launch(counting_kernel, ceil_div(length_, ranked_together), counting_threads, sides_[0], sides_[1],
                    length_);
    return sides_[1];
  }
  Pairs sorted = input();
  std::size_t bytes = scratch_bytes_;
  if (launcher.status().ok()) launcher.note(run(scratch_, bytes, segments, sorted, launcher.stream()));
  return sorted;
}

cudaError_t PairSort::run(void* scratch, std::size_t& bytes, int segments, Pairs& sorted, cudaStream_t stream) const {
  cub::DoubleBuffer<unsigned> keys(sides_[0].keys, sides_[1].keys);
  cub::DoubleBuffer<int> values(sides_[0].values, sides_[1].values);
  const auto starts = thrust::make_transform_iterator(thrust::make_counting_iterator(0), SegmentStart{length_});
  const cudaError_t error =
      segmented_ ? cub::DeviceSegmentedRadixSort::SortPairs(scratch, bytes, keys, values, segments * length_, segments,
                                                            starts, starts + 1, first_bit_, end_bit_, stream)
                 : cub::DeviceRadixSort::SortPairs(scratch, bytes, keys, values, length_, first_bit_, end_bit_, stream);
  sorted = {keys.Current(), values.Current()};
  return error;
}

}  // namespace assay::kernels
