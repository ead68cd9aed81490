#pragma once

#include <array>

#include "harness/support/names.hpp"

namespace assay {

/// What a timed call finds in the cache, and how it is launched.
enum class Mode { cold, hot, graph };

constexpr auto names_of(Mode /*mode*/) { return std::array{"cold", "hot", "graph"}; }

}  // namespace assay
