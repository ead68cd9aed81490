#pragma once

#include "harness/sweep/targeted_edges.hpp"

namespace assay {

/// Distinct settings of an op's parameters, all of which the op accepts: up to `count` small and awkward ones, drawn at
/// random, and then the targeted ones.
std::vector<Params> edge_params(const std::string& op, DType dtype, std::uint64_t seed, std::size_t count,
                                Giants giants);

/// Settings one step simpler than the declaration's own, the boldest first. The op may refuse some.
std::vector<Params> simpler_params(const Declaration& op);

}  // namespace assay
