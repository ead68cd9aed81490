#pragma once

#include <cuda_runtime.h>

#include <climits>
#include <cstdint>

#include "assay/kernels/status.hpp"

namespace assay::kernels {

/// Every kernel that a `Launcher` starts calls this before it touches memory. On Hopper the next kernel is then set up
/// while this one runs, which hides the gap between them.
__device__ inline void await_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// Queues one call's kernels on its stream. After a failure it queues nothing more and keeps the cause.
class Launcher {
 public:
  Launcher(const char* call, cudaStream_t stream) : call_(call), stream_(stream) {}

  template <class... Parameters, class... Arguments>
  void launch(void (*kernel)(Parameters...), std::int64_t blocks, int threads, const Arguments&... arguments) {
    if (blocks == 0 || error_ != cudaSuccess) return;
    cudaFuncAttributes compiled{};
    error_ = blocks > INT_MAX ? cudaErrorInvalidConfiguration : cudaFuncGetAttributes(&compiled, kernel);
    if (error_ != cudaSuccess) return;

    // Ask the code, not the card: code built for an older card lacks the wait even when it runs on Hopper.
    cudaLaunchAttribute overlap{};
    overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    overlap.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config{};
    config.gridDim = dim3(static_cast<unsigned>(blocks));
    config.blockDim = dim3(threads);
    config.stream = stream_;
    config.attrs = &overlap;
    config.numAttrs = compiled.ptxVersion >= 90 ? 1 : 0;
    error_ = cudaLaunchKernelEx(&config, kernel, arguments...);
  }

  Status status() const {
    return error_ == cudaSuccess ? Status() : Status(Status::Code::cuda_error, call_, cudaGetErrorString(error_));
  }

 private:
  const char* call_;
  cudaStream_t stream_;
  cudaError_t error_ = cudaSuccess;
};

}  // namespace assay::kernels
