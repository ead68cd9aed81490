// CUB's `DeviceTopK` as a variant of `topk`. It takes one row at a time and doesn't sort, so a radix sort follows.

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cub/cub.cuh>

#include "topk_case.hpp"

namespace {

#if __has_include(<cub/device/device_topk.cuh>)

constexpr int max_rows = 64;  // More launches than theirs don't fit behind the timer's hold

void require(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

struct RowStart {
  int k;
  __host__ __device__ int operator()(int row) const { return row * k; }
};

/// Without a workspace, it only says how large that must be.
template <class T>
std::size_t select_rows(const assay::Call& call, bool sorted, std::byte* workspace) {
  namespace execution = cuda::execution;
  const assay::Tensor& x = call["x"];
  const auto rows = static_cast<int>(x.dim(0));
  const auto length = static_cast<int>(x.dim(1));
  const auto k = static_cast<int>(call["values"].dim(1));
  const std::size_t array_bytes = (sizeof(int) * rows * k + 255) / 256 * 256;
  auto* values = static_cast<T*>(call["values"].data());
  auto* indices = static_cast<int*>(call["indices"].data());
  T* chosen = sorted ? reinterpret_cast<T*>(workspace) : values;
  int* positions = sorted ? reinterpret_cast<int*>(workspace + array_bytes) : indices;
  void* scratch = workspace != nullptr ? workspace + 2 * array_bytes : nullptr;
  const std::size_t room = workspace != nullptr ? call.workspace().size - 2 * array_bytes : 0;

  const auto settings = cuda::std::execution::env{
      cuda::stream_ref{call.stream()},
      execution::require(execution::determinism::not_guaranteed, execution::output_ordering::unsorted)};
  std::size_t select_bytes = room;
  for (std::int64_t row = 0; row < rows; ++row) {
    require(cub::DeviceTopK::MaxPairs(scratch, select_bytes, static_cast<const T*>(x.data()) + row * length,
                                      chosen + row * k, thrust::make_counting_iterator(0), positions + row * k, length,
                                      k, settings));
  }

  std::size_t sort_bytes = room;
  constexpr int bits = 8 * sizeof(T);
  const auto starts = thrust::make_transform_iterator(thrust::make_counting_iterator(0), RowStart{k});
  if (sorted && rows == 1) {
    require(cub::DeviceRadixSort::SortPairsDescending(scratch, sort_bytes, chosen, values, positions, indices, k, 0,
                                                      bits, call.stream()));
  } else if (sorted) {
    require(cub::DeviceSegmentedRadixSort::SortPairsDescending(scratch, sort_bytes, chosen, values, positions, indices,
                                                               rows * k, rows, starts, starts + 1, 0, bits,
                                                               call.stream()));
  }
  return 2 * array_bytes + std::max(select_bytes, sort_bytes) + 1;
}

std::size_t select_any_rows(const assay::Call& call, bool sorted, void* workspace) {
  const assay::DType type = call["x"].dtype();
  const auto select = type == assay::DType::f32   ? select_rows<float>
                      : type == assay::DType::f16 ? select_rows<__half>
                                                  : select_rows<__nv_bfloat16>;
  return select(call, sorted, static_cast<std::byte*>(workspace));
}

void declare(assay::OpBuilder& op) {
  const bool sorted = op.flag("sorted", true);
  op.variant("cub_topk")
      .supports([objection = objection_to(op)](const assay::Call& call) -> std::optional<std::string> {
        if (objection || call["x"].dim(0) <= max_rows) return objection;
        return "it takes at most " + std::to_string(max_rows) + " rows";
      })
      .workspace([=](const assay::Call& call) { return select_any_rows(call, sorted, nullptr); })
      .forward([=](const assay::Call& call) { select_any_rows(call, sorted, call.workspace().data); });
}

#else

void declare(assay::OpBuilder& op) {
  declare_missing(op, "cub_topk", "this CUB has no DeviceTopK, and nvidia-cuda-cccl was not in SITE_PACKAGES");
}

#endif

ASSAY_EXTEND_OP("topk", declare);

}  // namespace
