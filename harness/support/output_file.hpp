#pragma once

#include <functional>

#include "harness/support/failure.hpp"
#include "harness/support/files.hpp"

namespace assay {

/// Whether a path is written into rather than replaced: a device, a pipe, or one of this process's own descriptors,
/// such as /dev/stdout, behind which may be a log that others also append to.
bool is_stream(const Path& path);

/// Readers see the old contents or all of the new, never a part. Missing folders are made.
void write_atomically(const Path& path, const std::vector<std::string_view>& pieces);

/// The same for contents too large to hold, which `produce` hands over piece by piece.
using TakePiece = std::function<void(std::string_view piece)>;
void stream_atomically(const Path& path, const std::function<void(const TakePiece&)>& produce);

/// For a command whose product is what it prints. Throws unless all of it was written.
void write_standard_output(std::string_view text);

}  // namespace assay
