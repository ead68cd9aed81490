#pragma once

#include "harness/device/element_tasks.hpp"
#include "harness/device/executor.hpp"
#include "harness/launch/guarded_buffer.hpp"

namespace assay {

/// The copy of a tensor that a variant gets in a case with another layout. The checks keep to the contiguous one.
class StridedMirror {
 public:
  StridedMirror(Device& device, Guarding guarding, const TensorSpec& spec, Tensor contiguous);

  [[nodiscard]] const Tensor& tensor() const { return strided_; }

  /// Copies the contiguous tensor in, and poisons the gaps as the guard zones are.
  void load(ReadZones zones) const;
  void copy_back() const;

  /// Says where a gap or a zone was written, if one was.
  [[nodiscard]] std::optional<std::string> breach() const;
  [[nodiscard]] std::shared_ptr<std::byte> memory() const { return memory_.memory(); }

 private:
  void copy(const Tensor& target, const Shape& target_strides, const Tensor& source, const Shape& source_strides) const;

  Device* device_;
  std::string name_;
  Shape strides_, contiguous_strides_;
  GuardedBuffer memory_;
  Tensor contiguous_, strided_;
};

}  // namespace assay
