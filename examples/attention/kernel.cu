#include "kernel.cuh"

void attention_forward(const Attention& args, cudaStream_t stream) { flash::forward<flash::Steps>(args, stream); }
void attention_backward(const Attention& args, cudaStream_t stream) { flash::backward<flash::Steps>(args, stream); }

bool has_bf16_tensor_cores() {
  cudaFuncAttributes kernel{};
  return cudaFuncGetAttributes(&kernel, flash::forward_kernel<flash::Steps>) == cudaSuccess && kernel.ptxVersion >= 80;
}
