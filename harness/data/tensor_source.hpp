#pragma once

#include <functional>

#include "harness/data/host_tensor.hpp"
#include "harness/support/files.hpp"

namespace assay {

/// A tensor that a config gives, in a file or inline, or that a caller holds on the device.
struct TensorSource {
  Path file;
  std::string key;     ///< Within a .npz or .safetensors file
  HostTensor literal;  ///< f64, or i64 when it holds only integers
  Shape shape;
  std::string place;  ///< Where the config names it
  Tensor resident;    ///< Contiguous, in the memory of the device that runs the case

  /// Reads the header of `FILE.npy`, `FILE.npz:KEY` or `FILE.safetensors:KEY`, relative to `base`.
  static TensorSource in_file(const std::string& text, const Path& base);

  /// A single number stands for a tensor of any shape.
  [[nodiscard]] bool is_number() const { return literal && shape.empty(); }

  /// As a config in the folder `base` would name the file.
  [[nodiscard]] std::string text_from(const Path& base) const;

  /// The place in the config, then the file.
  [[nodiscard]] std::string origin() const;

  [[nodiscard]] HostTensor load(std::string_view name, DType type, const Shape& wanted) const;
};

/// How much of a tensor's name in a config comes before its key.
std::size_t file_name_length(const std::string& text);

/// A type that NumPy lacks is widened to one that holds the same values.
void save_npy(const Path& path, const Tensor& tensor);

}  // namespace assay
