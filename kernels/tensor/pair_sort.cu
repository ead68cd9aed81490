#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>

#include "kernels/tensor/pair_sort.cuh"

namespace assay::kernels {
namespace {

struct SegmentStart {
  int length;
  __host__ __device__ int operator()(int segment) const { return segment * length; }
};

}  // namespace

PairSort::PairSort(Arena& arena, int count, int first_bit, int end_bit, int segments)
    : length_(count / segments), first_bit_(first_bit), end_bit_(end_bit), segmented_(segments > 1) {
  for (Pairs& side : sides_) side = {arena.take<unsigned>(count), arena.take<int>(count)};
  Pairs unused{};
  if (run(nullptr, scratch_bytes_, segments, unused, nullptr) != cudaSuccess)
    cudaGetLastError();  // The call reports it
  scratch_ = arena.take<std::byte>(static_cast<std::int64_t>(scratch_bytes_) + 1);
}

PairSort::Pairs PairSort::queue(Launcher& launcher, int segments) const {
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
