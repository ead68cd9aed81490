#pragma once

// Loading plugins, so that every process of a run has the same build of each.

#include <functional>
#include <vector>

#include "harness/support/pinned_file.hpp"

namespace assay {

/// A plugin as it was first loaded.
struct Plugin {
  FileVersion file;
  std::vector<FileVersion> libraries;  ///< Those that it brought into the process
};

/// Whether a plugin is written in Python.
inline bool is_script(const Path& plugin) { return plugin.extension() == ".py"; }

/// Runs a Python plugin. It must log each module that is imported.
using ScriptLoader = std::function<void(const Path& script)>;
void set_script_loader(ScriptLoader loader);

/// From now on, a script that fails to load is no error. `notify` gets the message, and it counts among the broken.
void tolerate_broken_scripts(std::function<void(const std::string&)> notify);
const std::vector<Path>& broken_scripts();

/// Loading one library twice does nothing.
void load_plugin(const Path& library);

/// Loads the build that another process has pinned, whatever has since become of its paths.
void load_pinned_plugin(const Plugin& plugin);

const std::vector<Plugin>& loaded_plugins();
std::vector<Path> loaded_plugin_paths();

}  // namespace assay
