#include "assay/kernels/context.hpp"

#include "kernels/runtime/blas_status.hpp"
#include "kernels/runtime/cuda_status.hpp"

namespace assay::kernels {

Status Context::create(int device) {
  cudaStream_t stream = nullptr;
  ASSAY_TRY(on_device(device, [&] { return ASSAY_CUDA(cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking); }));
  blas_.reset();
  stream_ = {stream, [](Stream owned) { cudaStreamDestroy(owned); }};
  device_ = device;
  return {};
}

void Context::borrow(int device, Stream stream) {
  blas_.reset();
  stream_ = {stream, [](Stream) {}};
  device_ = device;
}

Status Context::blas(cublasContext*& handle) {
  if (!blas_) {
    cublasHandle_t created = nullptr;
    ASSAY_TRY(on_device(device_, [&] { return ASSAY_BLAS(Create, &created); }));
    decltype(blas_) owned{created, [](cublasContext* ended) { ASSAY_CUBLAS(Destroy)(ended); }};
    ASSAY_TRY(ASSAY_BLAS(SetStream, created, stream()));
    blas_ = std::move(owned);
  }
  handle = blas_.get();
  return {};
}

Status Context::activate() const { return ASSAY_CUDA(cudaSetDevice, device_); }
Status Context::synchronize() const { return ASSAY_CUDA(cudaStreamSynchronize, stream()); }

Status ContextPool::create(const std::vector<int>& devices, int contexts_per_device) {
  if (devices.empty() || contexts_per_device < 1) {
    return {Status::Code::invalid_argument, "ContextPool::create",
            "needs at least one device and one context for each"};
  }
  std::vector<Context> contexts(devices.size() * contexts_per_device);
  for (std::size_t i = 0; i < contexts.size(); ++i) ASSAY_TRY(contexts[i].create(devices[i % devices.size()]));
  contexts_ = std::move(contexts);
  turn_ = 0;
  return {};
}

Context* ContextPool::next() { return contexts_.empty() ? nullptr : &contexts_[turn_++ % contexts_.size()]; }

Status ContextPool::synchronize() const {
  for (const Context& context : contexts_) ASSAY_TRY(context.synchronize());
  return {};
}

}  // namespace assay::kernels
