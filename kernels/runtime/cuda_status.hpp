#pragma once

#include <cuda_runtime_api.h>

#include "assay/kernels/status.hpp"

/// Returns from the enclosing function unless the status is ok.
#define ASSAY_TRY(expression)                                               \
  do {                                                                      \
    if (const ::assay::kernels::Status tried = (expression); !tried.ok()) { \
      return tried;                                                         \
    }                                                                       \
  } while (false)

/// Calls a function of the CUDA runtime, giving a status that names it.
#define ASSAY_CUDA(function, ...) ::assay::kernels::status_of(#function, function(__VA_ARGS__))

namespace assay::kernels {

inline Status status_of(const char* call, cudaError_t error) {
  if (error == cudaSuccess) return {};
  cudaGetLastError();  // It is reported here, and must not surface again in the caller's next check
  const auto code = error == cudaErrorMemoryAllocation ? Status::Code::out_of_memory : Status::Code::cuda_error;
  return {code, call, cudaGetErrorString(error)};
}

/// Runs `body` with `device` current, then puts the caller's device back.
template <class Body>
Status on_device(int device, Body body) {
  int previous = 0;
  ASSAY_TRY(ASSAY_CUDA(cudaGetDevice, &previous));
  ASSAY_TRY(ASSAY_CUDA(cudaSetDevice, device));
  const Status status = body();
  if (previous != device) ASSAY_TRY(ASSAY_CUDA(cudaSetDevice, previous));
  return status;
}

}  // namespace assay::kernels
