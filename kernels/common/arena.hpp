#pragma once

#include <cstddef>
#include <cstdint>

#include "assay/kernels/types.hpp"

namespace assay::kernels {

inline bool holds(Workspace memory, std::size_t bytes) {
  const bool aligned = reinterpret_cast<std::uintptr_t>(memory.data) % workspace_alignment == 0;
  return bytes == 0 || (memory.data != nullptr && aligned && memory.bytes >= bytes);
}

/// Lays arrays out in a caller's workspace. With no memory behind it, it only adds up their sizes, so that one
/// function serves both the size query and the call.
class Arena {
 public:
  explicit Arena(void* memory = nullptr) : memory_(static_cast<std::byte*>(memory)) {}

  template <class T>
  T* take(std::int64_t count) {
    std::byte* start = memory_ != nullptr ? memory_ + used_ : nullptr;
    used_ += (static_cast<std::size_t>(count) * sizeof(T) + cache_line - 1) / cache_line * cache_line;
    return reinterpret_cast<T*>(start);
  }

  /// For a call within a call.
  Workspace take_workspace(std::size_t bytes) { return {take<std::byte>(static_cast<std::int64_t>(bytes)), bytes}; }

  [[nodiscard]] std::size_t used() const { return used_; }

 private:
  static constexpr std::size_t cache_line = 128;
  std::byte* memory_;
  std::size_t used_ = 0;
};

}  // namespace assay::kernels
