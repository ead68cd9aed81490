#pragma once

#include "harness/support/files.hpp"

namespace assay {

/// Whether writing a report or an export there loses nothing but an earlier report or export.
bool is_replaceable(const Path& file);

/// Refuses a path that isn't. An empty path, which stands for no file, passes.
void require_replaceable(const Path& file);

}  // namespace assay
