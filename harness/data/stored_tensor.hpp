#pragma once

#include <string_view>

#include "harness/core/types.hpp"
#include "harness/data/host_tensor.hpp"

namespace assay {

/// A tensor as a file holds it. `bytes` points into the file's contents, or into `unpacked`.
struct StoredTensor {
  const ElementType* type = nullptr;
  bool big_endian = false;
  bool fortran_order = false;
  Shape shape;
  std::string_view bytes;
  std::shared_ptr<std::string> unpacked;

  /// The bytes that shape and type call for. Refuses a shape that no memory could hold.
  [[nodiscard]] std::size_t needed_bytes() const;

  /// Row-major and in `wanted`. Refuses a value that the type can't hold, calling the tensor `name`.
  [[nodiscard]] HostTensor read_as(DType wanted, std::string_view name) const;
};

/// From as much of a file of `file_bytes` as holds its header.
StoredTensor parse_npy_start(std::string_view start, std::size_t file_bytes);
inline StoredTensor parse_npy(std::string_view file) { return parse_npy_start(file, file.size()); }

/// The array's size is held against its header and this machine's memory before any values are unpacked.
enum class Wanted { shape, values };
StoredTensor parse_npz(std::string_view file, const std::string& key, Wanted wanted);

StoredTensor parse_safetensors(std::string_view file, const std::string& key);

/// What precedes a tensor's bytes in a .npy file.
std::string npy_header(DType type, const Shape& shape);

}  // namespace assay
