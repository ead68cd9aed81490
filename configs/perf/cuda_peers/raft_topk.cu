// RAFT's `select_k` as a variant of `topk`.

#include "topk_case.hpp"

#if __has_include(<raft/matrix/select_k.cuh>)

#include <raft/core/resource/cuda_stream.hpp>
#include <raft/core/resource/device_memory_resource.hpp>
#include <raft/matrix/select_k.cuh>
#include <rmm/mr/cuda_async_memory_resource.hpp>

namespace {

/// With CUDA's pool, so that a call doesn't wait for an allocation. RMM's own pool loses a block whenever the `stream`
/// check captures a call. It is never freed, since that would follow CUDA's end.
const raft::resources& resources_for(cudaStream_t stream) {
  static raft::resources& resources = []() -> raft::resources& {
    auto& made = *new raft::resources;
    raft::resource::set_workspace_resource(made, raft::mr::device_resource{rmm::mr::cuda_async_memory_resource{}});
    return made;
  }();
  raft::resource::set_cuda_stream(resources, stream);
  return resources;
}

template <class T>
auto matrix_of(const assay::Tensor& tensor) {
  return raft::make_device_matrix_view<T, std::int64_t>(static_cast<T*>(tensor.data()), tensor.dim(0), tensor.dim(1));
}

template <class T>
void select_rows(const assay::Call& call, bool sorted) {
  raft::matrix::select_k<T, std::uint32_t>(resources_for(call.stream()), matrix_of<const T>(call["x"]), std::nullopt,
                                           matrix_of<T>(call["values"]), matrix_of<std::uint32_t>(call["indices"]),
                                           /*select_min=*/false, sorted);
}

void declare(assay::OpBuilder& op) {
  const bool sorted = op.flag("sorted", true);
  op.variant("raft_topk")
      .supports([objection = objection_to(op)](const assay::Call& call) -> std::optional<std::string> {
        return call["x"].dtype() == assay::DType::bf16 ? "RAFT has no bf16 selection" : objection;
      })
      .forward([=](const assay::Call& call) {
        (call["x"].dtype() == assay::DType::f32 ? select_rows<float> : select_rows<half>)(call, sorted);
      });
}

}  // namespace

#else

static void declare(assay::OpBuilder& op) { declare_missing(op, "raft_topk", "libraft was not in SITE_PACKAGES"); }

#endif

ASSAY_EXTEND_OP("topk", declare);
