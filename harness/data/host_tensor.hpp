#pragma once

#include <memory>

#include "assay/tensor.hpp"
#include "harness/core/distribution.hpp"

namespace assay {

/// Zeroed host memory, aligned to 256 bytes.
std::shared_ptr<std::byte> allocate_host(std::size_t bytes);

/// Has the allocator reuse memory instead of returning it. On a virtual machine, faulting fresh pages in would take
/// longer than the reference that fills them.
void keep_freed_memory();

/// What this process may use: the machine's memory, or its control group's limit.
std::size_t host_memory_bytes();

/// A tensor that keeps its memory alive, on the host or on a GPU. Copies share their elements.
class OwnedTensor : public Tensor {
 public:
  OwnedTensor() = default;
  OwnedTensor(std::shared_ptr<std::byte> memory, DType type, const Shape& shape)
      : Tensor(memory.get(), type, shape), memory_(std::move(memory)) {}

 private:
  std::shared_ptr<std::byte> memory_;
};

/// One in host memory, zeroed at first.
class HostTensor : public OwnedTensor {
 public:
  HostTensor() = default;
  HostTensor(DType type, const Shape& shape);
};

/// One entry for each of an op's tensors, absent where there is none.
using TensorSet = std::vector<OwnedTensor>;

void convert_into(const Tensor& from, const Tensor& to);
HostTensor converted(const Tensor& tensor, DType type);
inline HostTensor copy_of(const Tensor& tensor) { return converted(tensor, tensor.dtype()); }

/// The type in which references see a tensor.
inline DType widened(DType type) { return is_float(type) ? DType::f64 : type; }

/// Fills `tensor` with the elements of a stream from `first` on.
void generate(const Tensor& tensor, const Distribution& distribution, std::uint64_t key, std::int64_t first = 0);

std::uint64_t hash_of(const Tensor& tensor);

/// A packed tensor as its bytes, and any other as it is.
Tensor in_whole_bytes(const Tensor& tensor);

inline std::byte* element_address(const Tensor& tensor, std::int64_t index) {
  return static_cast<std::byte*>(tensor.data()) + size_of(tensor.dtype(), index);
}

/// Calls `body(bits, count)` with the elements of `in_whole_bytes(tensor)` as unsigned integers of their size.
template <class Body>
auto with_bits(const Tensor& tensor, Body body) {
  const std::size_t size = size_of(tensor.dtype());
  const auto count = static_cast<std::int64_t>(tensor.bytes() / size);
  if (size == 1) return body(static_cast<std::uint8_t*>(tensor.data()), count);
  if (size == 2) return body(static_cast<std::uint16_t*>(tensor.data()), count);
  if (size == 4) return body(static_cast<std::uint32_t*>(tensor.data()), count);
  return body(static_cast<std::uint64_t*>(tensor.data()), count);
}

/// The element whose every byte is `byte`.
template <class Bits>
constexpr Bits repeated(unsigned char byte) {
  return static_cast<Bits>(std::uint64_t{0x0101010101010101} * byte);
}

/// A tensor's hash is the sum of these, so any number of threads on any device get the same one.
ASSAY_HOST_DEVICE inline std::uint64_t hash_term(std::uint64_t bits, std::int64_t index) {
  return combine_keys(bits, static_cast<std::uint64_t>(index));
}

}  // namespace assay
