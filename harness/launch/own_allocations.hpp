#pragma once

#include "harness/launch/guarded_buffer.hpp"

namespace assay {

/// Guarded memory for the tensors that a variant allocates itself.
class OwnAllocations {
 public:
  OwnAllocations(Device& device, Guarding guarding) : device_(device), guarding_(guarding) {}

  std::shared_ptr<std::byte> allocate(std::size_t bytes, std::optional<unsigned char> poison);

  /// Says where a zone was written, also around memory that the variant has since let go.
  std::optional<std::string> breach();

 private:
  void note_breach(const GuardedBuffer& buffer);

  Device& device_;
  Guarding guarding_;
  std::vector<GuardedBuffer> buffers_;
  std::optional<std::string> breach_;
};

}  // namespace assay
