#pragma once

// How `describe` and the op reference put an op's declaration into words.

#include "harness/core/declaration.hpp"

namespace assay {

std::string kind_text(const ParamSpec& param);

/// "dtype" for a tensor that has the case's storage type.
std::string type_text(const Declaration& op, const TensorSpec& tensor);

/// Those of the widest pass, and the optional ones.
bool is_listed(const Declaration& op, const TensorSpec& tensor);

/// A Markdown page about every op.
std::string op_reference();

}  // namespace assay
