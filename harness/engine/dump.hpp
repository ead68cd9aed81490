#pragma once

#include "harness/checks/oracle.hpp"
#include "harness/launch/guarded_caller.hpp"

namespace assay {

/// Saves a case's inputs, its last outputs and the reference's as .npy files, in a folder of its own below `root`.
/// Returns that folder's name.
std::string dump_case(const Path& root, const std::string& id, Oracle& oracle, const GuardedCaller& caller);

}  // namespace assay
