#pragma once

// Loading plugins, so that every process of a run has the same build of each.

#include <vector>

#include "harness/support/pinned_file.hpp"

namespace assay {

/// A plugin as it was first loaded.
struct Plugin {
  FileVersion file;
  std::vector<FileVersion> libraries;  ///< Those that it brought into the process
};

/// Loading one library twice does nothing.
void load_plugin(const Path& library);

/// Loads the build that another process has pinned, whatever has since become of its paths.
void load_pinned_plugin(const Plugin& plugin);

const std::vector<Plugin>& loaded_plugins();
std::vector<Path> loaded_plugin_paths();

}  // namespace assay
