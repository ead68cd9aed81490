#pragma once

// The parameters that the harness gives every op.

#include "harness/core/declaration.hpp"

namespace assay {

/// Edge sweeps set these in cases of their own, and never draw them at random. An op that uses one of the names
/// for itself keeps it, and goes without the harness's.
inline constexpr const char* misaligned_param = "misaligned";
inline constexpr const char* strides_param = "strides";
inline constexpr const char* strided_param = "strided";
inline constexpr const char* after_larger_param = "after_larger";

/// Declares them, and applies their values to the op's tensors.
void add_universal_params(Declaration& op);

}  // namespace assay
