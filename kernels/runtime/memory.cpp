#include "assay/kernels/memory.hpp"

#include "kernels/runtime/cuda_status.hpp"

namespace assay::kernels {

Status DeviceBuffer::allocate(int device, std::size_t bytes) {
  void* memory = nullptr;
  if (bytes > 0) ASSAY_TRY(on_device(device, [&] { return ASSAY_CUDA(cudaMalloc, &memory, bytes); }));
  own(memory, bytes, [](void* owned) { cudaFree(owned); });
  return {};
}

Status PinnedBuffer::allocate(std::size_t bytes) {
  void* memory = nullptr;
  if (bytes > 0) ASSAY_TRY(ASSAY_CUDA(cudaHostAlloc, &memory, bytes, cudaHostAllocPortable | cudaHostAllocMapped));
  own(memory, bytes, [](void* owned) { cudaFreeHost(owned); });
  return {};
}

Status copy_async(void* target, const void* source, std::size_t bytes, Stream stream) {
  return bytes == 0 ? Status() : ASSAY_CUDA(cudaMemcpyAsync, target, source, bytes, cudaMemcpyDefault, stream);
}

Status copy_pitched_async(void* target, std::size_t target_pitch, const void* source, std::size_t source_pitch,
                          std::size_t row_bytes, std::size_t rows, Stream stream) {
  if (row_bytes == 0 || rows == 0) return {};
  if (row_bytes > target_pitch || row_bytes > source_pitch) {
    return {Status::Code::invalid_argument, "copy_pitched_async", "a pitch is shorter than a row"};
  }
  return ASSAY_CUDA(cudaMemcpy2DAsync, target, target_pitch, source, source_pitch, row_bytes, rows, cudaMemcpyDefault,
                    stream);
}

Status fill_async(void* target, unsigned char byte, std::size_t bytes, Stream stream) {
  return bytes == 0 ? Status() : ASSAY_CUDA(cudaMemsetAsync, target, byte, bytes, stream);
}

}  // namespace assay::kernels
