#pragma once

#include <cuda_runtime_api.h>

namespace assay::gpu {

/// Takes this thread's last error from every CUDA runtime in the process, and returns one of them. A launch that is
/// refused shows only in the runtime that made it, and a plugin or a framework may have brought its own.
cudaError_t take_last_error();

}  // namespace assay::gpu
