#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "harness/support/verbatim.hpp"

namespace assay {

/// A kernel, copy or fill that a call launches.
struct KernelTime {
  std::string name;
  double launches = 1;   ///< In one call
  double median_ns = 0;  ///< Of one launch
  std::vector<std::int64_t> grid, block;
  std::optional<std::int64_t> registers, shared_bytes;
  std::optional<std::int64_t> local_bytes;  ///< Of each thread: its spills and its stack
  Leftovers leftovers;

  [[nodiscard]] std::string text() const;
};

}  // namespace assay
