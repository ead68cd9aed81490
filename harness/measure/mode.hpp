#pragma once

#include <array>

#include "harness/support/names.hpp"

namespace assay {

/// What a timed call finds in the cache, and how it is launched.
enum class Mode { cold, hot, graph, cold_clean, sustained };

constexpr auto names_of(Mode /*mode*/) { return std::array{"cold", "hot", "graph", "cold_clean", "sustained"}; }

constexpr bool is_cold(Mode mode) { return mode == Mode::cold || mode == Mode::cold_clean; }

}  // namespace assay
