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
  std::optional<double> occupancy_percent;  ///< The most that its registers, shared memory and block allow
  std::string code;                         ///< A hash of its machine code, where that was seen being loaded
  Leftovers leftovers;

  [[nodiscard]] std::string text() const;
};

/// As a person reads it.
std::string kernel_name(const std::string& mangled);

}  // namespace assay
