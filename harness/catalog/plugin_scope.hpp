#pragma once

#include "harness/support/pinned_file.hpp"

namespace assay {

/// Surrounds a call into a plugin as it loads or declares. What the plugin prints meanwhile goes to standard error,
/// since standard output may be JSON that a program reads.
class PluginScope {
 public:
  /// Throws if the plugin's file has been written over, which leaves this process's copy of its code in pieces.
  explicit PluginScope(const FileVersion& plugin);
  PluginScope(const PluginScope&) = delete;
  PluginScope& operator=(const PluginScope&) = delete;
  ~PluginScope();

  /// The plugin whose code was called last, or "". It stays valid while the process exits.
  static const char* last_entered();

 private:
  Descriptor standard_output_;
};

}  // namespace assay
