#pragma once

namespace assay {

struct BuildInfo {
  const char* version;
  const char* revision;
  bool dirty;
  const char* compiler;
  const char* flags;
  const char* cuda_compiler;  ///< Empty in a build without CUDA
  const char* cuda_flags;
};

/// Defined in a file that the build writes.
BuildInfo build_info();

}  // namespace assay
