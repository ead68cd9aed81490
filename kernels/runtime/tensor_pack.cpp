#include "assay/kernels/tensor_pack.hpp"

#include <cstring>

#include "kernels/runtime/cuda_status.hpp"

namespace assay::kernels {

std::size_t TensorPack::add_bytes(const void* source, void* target, std::size_t bytes) {
  const std::size_t offset = bytes_;
  if (bytes > 0) parts_.push_back({source, target, offset, bytes});
  bytes_ += (bytes + alignment - 1) / alignment * alignment;
  return offset;
}

Status TensorPack::upload(const Context& context) {
  // An earlier transfer may still be reading the staging buffer, on a stream that isn't known here.
  if (uploaded_to_ >= 0)
    ASSAY_TRY(
        kernels::on_device(uploaded_to_, [] { return status_of("cudaDeviceSynchronize", cudaDeviceSynchronize()); }));
  if (device_.bytes() != bytes_ || uploaded_to_ != context.device()) {
    uploaded_to_ = -1;
    ASSAY_TRY(staging_.allocate(bytes_));
    ASSAY_TRY(device_.allocate(context.device(), bytes_));
    uploaded_to_ = context.device();
  }
  for (const Part& part : parts_) std::memcpy(staging_.data<std::byte>() + part.offset, part.source, part.bytes);
  return copy_async(device_.data(), staging_.data(), bytes_, context.stream());
}

Status TensorPack::download(const Context& context) {
  if (uploaded_to_ < 0 || device_.bytes() != bytes_) {
    return {Status::Code::invalid_argument, "TensorPack::download",
            "the pack has not been uploaded since it last grew"};
  }
  ASSAY_TRY(copy_async(staging_.data(), device_.data(), bytes_, context.stream()));
  ASSAY_TRY(context.synchronize());
  for (const Part& part : parts_) {
    if (part.target != nullptr) std::memcpy(part.target, staging_.data<std::byte>() + part.offset, part.bytes);
  }
  return {};
}

}  // namespace assay::kernels
