#pragma once

#include <memory>
#include <utility>

#include "assay/kernels/status.hpp"
#include "assay/kernels/types.hpp"

namespace assay::kernels {

/// Memory that is freed with the object. It is aligned to at least 256 bytes, and null when empty.
class Buffer {
 public:
  template <class T = void>
  [[nodiscard]] T* data() const {
    return static_cast<T*>(memory_.get());
  }
  [[nodiscard]] std::size_t bytes() const { return memory_ ? bytes_ : 0; }

 protected:
  void own(void* memory, std::size_t bytes, void (*release)(void*)) {
    memory_ = {memory, release};
    bytes_ = bytes;
  }

 private:
  std::unique_ptr<void, void (*)(void*)> memory_{nullptr, nullptr};
  std::size_t bytes_ = 0;
};

class DeviceBuffer : public Buffer {
 public:
  /// On failure the buffer keeps what it held.
  Status allocate(int device, std::size_t bytes);
  [[nodiscard]] Workspace as_workspace() const { return {data(), bytes()}; }
};

/// Page-locked host memory, which every device can copy without waiting and kernels can address.
class PinnedBuffer : public Buffer {
 public:
  Status allocate(std::size_t bytes);
};

// Between host and device memory in any direction.
Status copy_async(void* target, const void* source, std::size_t bytes, Stream stream);
Status copy_pitched_async(void* target, std::size_t target_pitch, const void* source, std::size_t source_pitch,
                          std::size_t row_bytes, std::size_t rows, Stream stream);
Status fill_async(void* target, unsigned char byte, std::size_t bytes, Stream stream);

}  // namespace assay::kernels
