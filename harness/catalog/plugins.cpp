#include "harness/catalog/plugins.hpp"

#include <dlfcn.h>

#include <ranges>
#include <set>

#include <map>
#include <span>
#include "assay/assay.hpp"
#include "harness/catalog/catalog.hpp"
#include "harness/catalog/plugin_scope.hpp"
#include "harness/support/failure.hpp"
#include "harness/support/load_log.hpp"
#include "harness/support/project.hpp"

namespace assay {
namespace {

std::vector<Plugin>& plugin_list() {
  static std::vector<Plugin> loaded;
  return loaded;
}

/// Lazily, so that a plugin from another version gets as far as saying which one it was built for.
void* open_library(const Path& path) {
  void* handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (handle != nullptr) return handle;
  const std::string cause = dlerror();
  if (cause.find("libassay_harness.so.") != std::string::npos)  // The library's name holds the API's version
    throw bad_input("built for another plugin API than version {}; rebuild it against this Assay", ASSAY_API_VERSION);
  throw bad_input("{}", cause);
}

/// The shared objects that `open` brings into the process.
std::vector<std::string> objects_loaded_by(const FileVersion& plugin, const std::function<void()>& open) {
  std::ignore = op_names();  // Takes the built-in ops' registrations, so that those that follow are the plugin's
  const std::vector<std::string> before = shared_objects();
  {
    const PluginScope scope(plugin);
    open();
  }
  std::vector<std::string> added = shared_objects();
  std::erase_if(added, [&](const std::string& path) { return std::ranges::count(before, path) > 0; });
  return added;
}

void adopt_plugin(Plugin plugin) {
  adopt_registrations(plugin.file);
  plugin_list().push_back(std::move(plugin));
}

struct Scripts {
  ScriptLoader load;
  std::function<void(const std::string&)> notify_of_broken;
  std::vector<Path> broken;
};

Scripts& scripts() {
  static Scripts state;
  return state;
}

/// Gives the modules that it has imported, other than installed ones.
std::vector<FileVersion> run_script(const FileVersion& script) {
  std::ignore = op_names();
  const PluginScope scope(script);
  const std::size_t earlier = loads_so_far().size();
  scripts().load(script.path);
  std::map<Path, std::string> stamps;
  for (const std::vector<Load> loads = loads_so_far(); const Load& load : std::span(loads).subspan(earlier)) {
    if (load.kind == Load::Kind::code && is_script(load.path) && !same_file(load.path, script.path))
      stamps[load.path] = load.stamp;
  }
  std::vector<FileVersion> modules;
  modules.reserve(stamps.size());
  for (const auto& [path, stamp] : stamps) modules.push_back({.path = path, .held_at = path, .stamp = stamp});
  return modules;
}

void load_script(const Path& script) {
  if (!scripts().load)
    throw bad_input(
        "a Python plugin needs the program of the Python package; run `python -m assay` in place of this one");
  if (std::ranges::any_of(scripts().broken, [&](const Path& broken) { return same_file(broken, script); })) return;
  try {
    Plugin plugin{pin_file(script)};
    plugin.libraries = run_script(plugin.file);
    if (!plugin.file.is_in_place()) throw bad_input("it changed while it was being loaded");
    adopt_plugin(std::move(plugin));
  } catch (const Failure& failure) {
    if (!scripts().notify_of_broken) throw;
    scripts().notify_of_broken(fmt::format("plugin {}: {}", script.string(), failure.what()));
    scripts().broken.push_back(script);
  }
}

/// Compilers such as Triton read a function's source from its path, so a script can't run from a pinned copy.
void load_pinned_script(const Plugin& plugin) {
  const auto require_in_place = [](const FileVersion& file) {
    if (!file.is_in_place()) throw bad_input("{} was changed during the run", file.path);
  };
  require_in_place(plugin.file);
  std::ranges::for_each(plugin.libraries, require_in_place);
  run_script(plugin.file);
  adopt_plugin(plugin);
}

}  // namespace

void set_script_loader(ScriptLoader loader) { scripts().load = std::move(loader); }

void tolerate_broken_scripts(std::function<void(const std::string&)> notify) {
  scripts().notify_of_broken = std::move(notify);
}

const std::vector<Path>& broken_scripts() { return scripts().broken; }

void load_plugin(const Path& library) {
  at_place("plugin " + library.string(), [&] {
    if (!std::filesystem::is_regular_file(library)) throw bad_input("no such file");
    const auto is_same = [&](const Plugin& loaded) { return same_file(loaded.file.held_at, library); };
    if (std::ranges::any_of(plugin_list(), is_same)) return;
    add_project_of(library);
    if (is_script(library)) return load_script(library);
    Plugin plugin{pin_file(library)};
    for (const std::string& path : objects_loaded_by(plugin.file, [&] { open_library(plugin.file.path); })) {
      if (path != plugin.file.path) plugin.libraries.push_back(pin_file(path));
    }
    if (!plugin.file.is_in_place()) throw bad_input("it changed while it was being loaded");
    adopt_plugin(std::move(plugin));
  });
}

void load_pinned_plugin(const Plugin& plugin) {
  at_place("plugin " + plugin.file.path, [&] {
    add_project_of(plugin.file.path);
    if (is_script(plugin.file.path)) return load_pinned_script(plugin);
    std::set<std::string> stamps{plugin.file.stamp};
    for (const FileVersion& library : plugin.libraries) stamps.insert(library.stamp);
    const auto open = [&] {
      // Otherwise the loader would look for the libraries by their names, and find the new builds or none.
      if (!plugin.file.is_in_place() || !std::ranges::all_of(plugin.libraries, &FileVersion::is_in_place)) {
        for (const FileVersion& library : std::views::reverse(plugin.libraries)) open_library(library.location());
      }
      open_library(plugin.file.location());
    };
    const std::vector<std::string> added = objects_loaded_by(plugin.file, open);
    for (const std::string& path : added) {
      const auto is_named = [&](const FileVersion& version) { return version.path == path; };
      const bool pinned = is_named(plugin.file) || std::ranges::any_of(plugin.libraries, is_named);
      if (pinned && !stamps.contains(file_stamp(path))) throw bad_input("{} was rebuilt during the run", path);
    }
    adopt_plugin(plugin);
  });
}

const std::vector<Plugin>& loaded_plugins() { return plugin_list(); }

std::vector<Path> loaded_plugin_paths() {
  std::vector<Path> paths;
  for (const Plugin& plugin : plugin_list()) paths.emplace_back(plugin.file.path);
  return paths;
}

}  // namespace assay
