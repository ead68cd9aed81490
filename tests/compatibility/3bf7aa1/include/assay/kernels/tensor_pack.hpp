#pragma once

#include <cstdint>
#include <vector>

#include "assay/kernels/context.hpp"
#include "assay/kernels/memory.hpp"

namespace assay::kernels {

/// Moves many host tensors to a device as one allocation and one transfer, and back. Each starts on a multiple of
/// `alignment`. The host memory must outlive the pack's use of it.
class TensorPack {
 public:
  static constexpr std::size_t alignment = 256;

  template <class T>
  struct Dense {
    std::size_t offset;
  };

  /// The sorted keys (row x columns + column) and the values of a sparse matrix.
  template <class T>
  struct Sparse {
    Dense<std::int64_t> keys;
    Dense<T> values;
  };

  /// `download` writes back to `host` unless it is const.
  template <class T>
  Dense<T> add(T* host, std::size_t count) {
    return {add_bytes(host, host, count * sizeof(T))};
  }

  template <class T>
  Dense<T> add(const T* host, std::size_t count) {
    return {add_bytes(host, nullptr, count * sizeof(T))};
  }

  template <class Key, class T>
  auto add_sparse(Key* keys, T* values, std::size_t count) {
    return Sparse<std::remove_const_t<T>>{add(keys, count), add(values, count)};
  }

  /// Reads the host tensors now and queues the transfer. After more `add`s it moves the pack to a new allocation.
  Status upload(const Context& context);

  /// Waits for the context's stream, and for the transfer.
  Status download(const Context& context);

  /// Valid after `upload`.
  template <class T>
  [[nodiscard]] T* on_device(Dense<T> tensor) const {
    return reinterpret_cast<T*>(device_.data<std::byte>() + tensor.offset);
  }

 private:
  struct Part {
    const void* source;
    void* target;
    std::size_t offset;
    std::size_t bytes;
  };

  std::size_t add_bytes(const void* source, void* target, std::size_t bytes);

  std::vector<Part> parts_;
  std::size_t bytes_ = 0;
  int uploaded_to_ = -1;
  PinnedBuffer staging_;
  DeviceBuffer device_;
};

}  // namespace assay::kernels
