#pragma once

// The edge cases that each aim at one kind of mistake. They follow an edge sweep's random ones.

#include "harness/core/declaration.hpp"

namespace assay {

/// The most elements of a tensor in the case that others start from, in most edge cases, and in the thin ones. Only
/// those that try a GPU's limits have more.
inline constexpr std::int64_t max_ordinary_elements = std::int64_t{1} << 16;
inline constexpr std::int64_t max_small_elements = std::int64_t{1} << 18;
inline constexpr std::int64_t max_thin_elements = std::int64_t{1} << 21;

/// Whether to add the two cases of tens of millions and of billions of elements, which one type of a sweep gets.
enum class Giants { without, with };

std::vector<Params> targeted_edge_params(const std::string& op, DType dtype, std::uint64_t seed, Giants giants);

}  // namespace assay
