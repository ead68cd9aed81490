#include "harness/launch/own_allocations.hpp"

#include <fmt/format.h>

namespace assay {

void OwnAllocations::note_breach(const GuardedBuffer& buffer) {
  if (!breach_) breach_ = buffer.breach();
}

std::shared_ptr<std::byte> OwnAllocations::allocate(std::size_t bytes, std::optional<unsigned char> poison) {
  device_.finish();  // Work on any stream may still use those that were let go
  std::erase_if(buffers_, [this](const GuardedBuffer& buffer) {
    if (!buffer.is_shared()) note_breach(buffer);
    return !buffer.is_shared();
  });
  const GuardedBuffer& buffer = buffers_.emplace_back(
      device_, guarding_, fmt::format("the {} bytes of a tensor that the kernel allocated", bytes), bytes);
  if (poison) buffer.fill(*poison);
  device_.finish();  // The variant may first use it on a stream of its own
  return buffer.memory();
}

std::optional<std::string> OwnAllocations::breach() {
  for (const GuardedBuffer& buffer : buffers_) note_breach(buffer);
  return breach_;
}

}  // namespace assay
