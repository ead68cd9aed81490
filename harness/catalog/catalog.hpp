#pragma once

// The ops that this process knows: built-in ones, and those of the plugins it has loaded.

#include <memory>

#include "harness/core/declaration.hpp"
#include "harness/support/pinned_file.hpp"

namespace assay {

/// Adds what a plugin has just registered: all of it, or nothing.
void adopt_registrations(const FileVersion& plugin);

/// The op exists while `body` runs, and hides any other of its name.
void with_temporary_op(const std::string& op, std::function<void(Declaration&)> declare,
                       const std::function<void()>& body);

/// Without the built-in ops that Assay keeps to itself, whose names start with '_'.
std::vector<std::string> op_names();

/// Runs an op's declaration, and adds what every op has: the `data` and `misalign` parameters and the `cpu` variant.
/// Throws `ParamError` if the op refuses a parameter.
std::unique_ptr<const Declaration> declare(const std::string& op, DeclarationRequest request);

/// The declaration with every parameter at its default.
const Declaration& example_of(const std::string& op);

}  // namespace assay
