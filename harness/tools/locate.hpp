#pragma once

#include <optional>

#include "harness/support/files.hpp"

namespace assay {

/// One of NVIDIA's programs, from PATH or from where its installers put them.
std::optional<Path> find_tool(const std::string& name);

/// Throws with advice if it is missing.
Path require_tool(const std::string& name);

std::string where_to_get(const std::string& name);

}  // namespace assay
