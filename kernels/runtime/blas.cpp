// In a file of its own, so that the linker brings cuBLAS in only for programs that call this.

#include <cublas_v2.h>

#include "assay/kernels/context.hpp"
#include "kernels/runtime/cuda_status.hpp"

namespace assay::kernels {
namespace {

Status blas_status(const char* call, cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return {};
  return {Status::Code::cuda_error, call, cublasGetStatusString(status)};
}

}  // namespace

Status Context::blas(cublasContext*& handle) {
  if (!blas_) {
    cublasHandle_t created = nullptr;
    ASSAY_TRY(on_device(device_, [&] { return blas_status("cublasCreate", cublasCreate(&created)); }));
    decltype(blas_) owned{created, [](cublasContext* ended) { cublasDestroy(ended); }};
    ASSAY_TRY(blas_status("cublasSetStream", cublasSetStream(created, stream())));
    blas_ = std::move(owned);
  }
  handle = blas_.get();
  return {};
}

}  // namespace assay::kernels
