// Takes gpu_device.cpp's place in a build without CUDA.

#include "harness/device/device.hpp"
#include "harness/support/failure.hpp"

namespace assay {

std::optional<std::string> gpu_obstacle() { return "this build has no CUDA support"; }

std::optional<int> gpu_in_use() { return std::nullopt; }

std::vector<std::string> list_gpus() { return {}; }

ChosenGpu choose_gpu(std::optional<int> /*index*/) { throw machine_limit("no usable GPU: {}", *gpu_obstacle()); }

std::unique_ptr<Device> open_gpu(std::optional<int> index) {
  choose_gpu(index);
  return nullptr;
}

}  // namespace assay
