#pragma once

#include "harness/sweep/resizer.hpp"

namespace assay {

/// Cases in which each kind of data, each extent and each value of a parameter meet each other, since many mistakes
/// need two. `ordinary` is a small case to start from.
std::vector<Params> paired_edge_params(const Resizer& resizer, const Params& ordinary, std::uint64_t key);

}  // namespace assay
