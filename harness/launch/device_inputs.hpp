#pragma once

#include "harness/launch/guarded_buffer.hpp"
#include "harness/launch/sample.hpp"

namespace assay {

/// An experiment's inputs on a device, shared by its cases. In-out tensors are kept here as they were before any call.
class DeviceInputs {
 public:
  DeviceInputs(Device& device, Guarding guarding, const Experiment& experiment, const Declaration& op,
               const TensorSet& host_inputs);

  [[nodiscard]] Device& device() const { return device_; }
  [[nodiscard]] Guarding guarding() const { return guarding_; }
  [[nodiscard]] const Declaration& op() const { return op_; }
  [[nodiscard]] const Tensor& operator[](int index) const { return buffers_[index].tensor(); }
  [[nodiscard]] std::shared_ptr<std::byte> memory(int index) const { return buffers_[index].memory(); }
  [[nodiscard]] std::uint64_t hash(int index) const { return hashes_[index]; }

  /// The same inputs in other memory.
  [[nodiscard]] DeviceInputs second_copy() const { return {device_, guarding_, experiment_, op_, host_inputs_}; }

  void set_read_zones(ReadZones zones) const {
    for (const GuardedBuffer& buffer : buffers_) buffer.set_read_zones(zones);
  }

  /// Gives every input its original values.
  void load() const;

  /// Leaves that to the next case, if there is one.
  void mark_changed() const { changed_ = true; }
  [[nodiscard]] bool changed() const { return changed_; }

  /// Replaces the sampled rows of one input.
  void put(const Sample& sample, const TensorSpec& input, const Tensor& values) const;

  /// Says which input was written around, if any was.
  [[nodiscard]] std::optional<std::string> breach() const;

 private:
  Device& device_;
  Guarding guarding_;
  const Experiment& experiment_;
  const Declaration& op_;
  const TensorSet& host_inputs_;
  std::vector<GuardedBuffer> buffers_;
  std::vector<std::uint64_t> hashes_;
  mutable bool changed_ = false;
};

}  // namespace assay
