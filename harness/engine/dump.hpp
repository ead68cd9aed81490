#pragma once

#include "harness/check/launcher.hpp"
#include "harness/check/oracle.hpp"

namespace assay {

/// Saves a case's inputs, its last outputs and the reference's as .npy files, in a folder of its own below `root`.
/// Returns that folder's name.
std::string dump_case(const Path& root, const std::string& id, Oracle& oracle, const Launcher& launcher);

}  // namespace assay
