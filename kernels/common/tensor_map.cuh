#pragma once

#include <cuda.h>

#include "kernels/common/launch.cuh"

namespace assay::kernels {

/// A matrix of bytes whose rows start on 16-byte boundaries.
struct ByteMatrix {
  const void* data;
  std::uint64_t rows;
  std::uint64_t row_bytes;
  std::uint64_t pitch_bytes = row_bytes;
};

/// For TMA: boxes of `box_rows` by 128 bytes, swizzled over that width.
inline CUtensorMap swizzled_tensor_map(const ByteMatrix& matrix, unsigned box_rows, Launcher& launcher) {
  // Through the runtime, so that programs need not link the driver.
  static const auto encode = [] {
    void* function = nullptr;
#if CUDART_VERSION >= 12050
    cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, cudaEnableDefault);
#else
    cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &function, cudaEnableDefault);
#endif
    return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(function);
  }();
  const cuuint64_t sizes[]{matrix.row_bytes, matrix.rows};
  const cuuint32_t box[]{128, box_rows};
  const cuuint32_t steps[]{1, 1};
  CUtensorMap map{};
  if (!encode || encode(&map, CU_TENSOR_MAP_DATA_TYPE_UINT8, 2, const_cast<void*>(matrix.data), sizes,
                        &matrix.pitch_bytes, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                        CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) != CUDA_SUCCESS) {
    launcher.note(cudaErrorInvalidValue);
  }
  return map;
}

}  // namespace assay::kernels
