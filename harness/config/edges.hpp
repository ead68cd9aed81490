#pragma once

#include "harness/core/declaration.hpp"

namespace assay {

/// Up to `count` distinct, small and awkward settings of an op's parameters, all of which the op accepts.
std::vector<Params> edge_params(const std::string& op, DType dtype, std::uint64_t seed, std::size_t count);

/// Settings one step simpler than the declaration's own, the boldest first. The op may refuse some.
std::vector<Params> simpler_params(const Declaration& op);

}  // namespace assay
