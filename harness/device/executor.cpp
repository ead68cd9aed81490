#include "harness/device/executor.hpp"

#include <cstring>

#include "harness/device/device.hpp"

namespace assay {

Executor::Executor(Device& device) : gpu_(device.is_gpu() ? &device : nullptr) {}

OwnedTensor Executor::zeros(DType type, const Shape& shape) const {
  if (!is_gpu()) return HostTensor(type, shape);
  OwnedTensor tensor(gpu_->allocate(std::max<std::size_t>(size_of(type, element_count(shape)), 1)), type, shape);
  gpu_->fill(tensor.data(), 0, tensor.bytes());
  return tensor;
}

OwnedTensor Executor::converted(const Tensor& tensor, DType type) const {
  if (!is_gpu()) return assay::converted(tensor, type);
  if (type != tensor.dtype()) return changed(tensor, Unchanged{}, type);
  OwnedTensor result = zeros(type, tensor.shape());
  copy(result, tensor.data());
  return result;
}

OwnedTensor Executor::from_host(const OwnedTensor& tensor) const {
  return is_gpu() ? converted(tensor, tensor.dtype()) : tensor;
}

OwnedTensor Executor::to_host(const OwnedTensor& tensor) const {
  if (!is_gpu()) return tensor;
  HostTensor result(tensor.dtype(), tensor.shape());
  copy(result, tensor.data());
  return result;
}

void Executor::copy(const Tensor& target, const void* source) const {
  if (is_gpu()) return gpu_->copy(target.data(), source, target.bytes());
  if (target.bytes() > 0) std::memcpy(target.data(), source, target.bytes());
}

void Executor::generate(const Tensor& floats, const Distribution& distribution, std::uint64_t key,
                        std::int64_t first) const {
  is_gpu() ? gpu_->generate(floats, distribution, key, first) : assay::generate(floats, distribution, key, first);
}

void Executor::finish() const {
  if (is_gpu()) gpu_->finish();
}

}  // namespace assay
