#pragma once

#include <cublasLt.h>
#include <cublas_v2.h>

#include "assay/kernels/status.hpp"
#include "kernels/runtime/vendor.hpp"

/// Call a function of cuBLAS or cuBLASLt, giving a status that names it.
#define ASSAY_BLAS(name, ...) ::assay::kernels::blas_status("cublas" #name, ASSAY_CUBLAS(name)(__VA_ARGS__))
#define ASSAY_BLAS_LT(name, ...) ::assay::kernels::blas_status("cublasLt" #name, ASSAY_CUBLAS_LT(name)(__VA_ARGS__))

namespace assay::kernels {

/// For the descriptors that a caller allocates. They grow between releases, and the library may be newer than its
/// header.
template <class Descriptor>
struct WithRoom : Descriptor {
  std::uint64_t room[32];  // NOLINT(modernize-avoid-c-arrays): as the descriptor's own
};

inline Status blas_status(const char* call, cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return {};
  const auto name = ASSAY_CUBLAS_LT(GetStatusString);
  return {name ? Status::Code::cuda_error : Status::Code::unavailable, call, name.text(status)};
}

}  // namespace assay::kernels
