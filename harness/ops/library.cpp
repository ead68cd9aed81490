#include "harness/ops/library.hpp"

#if ASSAY_HAS_CUDA
#include <map>

#include "kernels/runtime/blas_status.hpp"
#include "kernels/runtime/cuda_status.hpp"
#endif

namespace assay::ops {

kernels::Context& context_of([[maybe_unused]] CUstream_st* stream) {
#if ASSAY_HAS_CUDA
  static auto& contexts = *new std::map<CUstream_st*, kernels::Context>;  // Never destroyed: CUDA may be gone by then
  const auto [found, is_new] = contexts.try_emplace(stream);
  if (is_new) {
    int device = 0;
    throw_unless_ok(ASSAY_CUDA(cudaGetDevice, &device));
    found->second.borrow(device, stream);
  }
  return found->second;
#else
  throw std::logic_error("this build has no CUDA");
#endif
}

bool has_cublas() {
#if ASSAY_HAS_CUDA
  return static_cast<bool>(ASSAY_CUBLAS(Create));
#else
  return false;
#endif
}

std::optional<std::string> without_cublas(const Call& /*call*/) {
  return has_cublas() ? std::nullopt : std::optional<std::string>("cuBLAS is not installed");
}

}  // namespace assay::ops
