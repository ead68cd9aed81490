#pragma once

#include "harness/core/declaration.hpp"
#include "harness/device/device.hpp"

namespace assay {

/// A sanitizer sees faults only if buffers are exact and untouched.
enum class Guarding { guarded, bare };

/// What lies around floating-point inputs. NaN shows a stray read even if it is multiplied by 0, and a huge number
/// shows one that goes into a maximum, which ignores NaN.
enum class ReadZones { nan, huge };

/// Device memory between two zones that nothing should write.
class GuardedBuffer {
 public:
  GuardedBuffer() = default;
  GuardedBuffer(Device& device, Guarding guarding, std::string name, std::size_t bytes);
  GuardedBuffer(Device& device, Guarding guarding, const TensorSpec& tensor, bool for_writing);

  explicit operator bool() const { return device_ != nullptr; }
  [[nodiscard]] Bytes bytes() const { return {start_, bytes_}; }
  [[nodiscard]] const Tensor& tensor() const { return tensor_; }
  /// Points to its start, and keeps it alive.
  [[nodiscard]] std::shared_ptr<std::byte> memory() const { return {memory_, start_}; }
  [[nodiscard]] bool is_shared() const { return memory_.use_count() > 1; }
  void fill(unsigned char byte) const;
  [[nodiscard]] unsigned char zone_byte() const { return zone_byte_; }
  void set_read_zones(ReadZones zones) const;

  /// Says where a zone was written, if one was.
  [[nodiscard]] std::optional<std::string> breach() const;

 private:
  void fill_zones() const;
  void allocate(Guarding guarding, std::size_t offset);

  Device* device_ = nullptr;
  std::string name_;
  std::size_t bytes_ = 0;
  std::size_t zone_bytes_ = 0;
  mutable unsigned char zone_byte_ = 0;
  std::optional<unsigned char> huge_byte_;  ///< Only a floating-point input has a choice
  std::shared_ptr<std::byte> memory_;
  std::byte* start_ = nullptr;
  Tensor tensor_;
};

}  // namespace assay
