#include "harness/cli/baseline.hpp"

#include <unistd.h>

#include <algorithm>

#include "harness/catalog/plugins.hpp"
#include "harness/support/failure.hpp"

namespace assay {
namespace {

/// A baseline plugin stands in for the candidate's of the same file name, or for its only one of that language.
void swap_plugin(const Path& plugin, std::vector<Path>& plugins) {
  const auto is_alike = [&](const Path& other) { return is_script(other) == is_script(plugin); };
  auto replaced = std::ranges::find(plugins, plugin.filename(), &Path::filename);
  if (std::ranges::count_if(plugins, is_alike) == 1) replaced = std::ranges::find_if(plugins, is_alike);
  if (plugins.size() == 1) replaced = plugins.begin();
  if (replaced == plugins.end()) {
    throw bad_input("--baseline {}: the candidate, in --plugin or the config, has no plugin of that name",
                    plugin.string());
  }
  *replaced = plugin;
}

/// The file in a checkout whose path shares the longest ending with the plugin's.
std::optional<Path> counterpart_in(const Path& checkout, const Path& plugin) {
  std::optional<Path> found;
  Path ending;
  for (Path rest = plugin.lexically_normal(); rest.has_filename(); rest = rest.parent_path()) {
    ending = ending.empty() ? rest.filename() : rest.filename() / ending;
    if (std::filesystem::is_regular_file(checkout / ending)) found = checkout / ending;
  }
  return found;
}

/// A Python plugin that the checkout lacks is new, and so are its cases.
void swap_checkout(const Path& checkout, std::vector<Path>& plugins) {
  std::vector<Path> swapped;
  bool has_any = false;
  for (const Path& plugin : plugins) {
    const std::optional<Path> counterpart = counterpart_in(checkout, plugin);
    if (counterpart && same_file(*counterpart, plugin))
      throw bad_input("--baseline {}: that is the candidate's own checkout", checkout.string());
    has_any = has_any || counterpart;
    if (counterpart || !is_script(plugin)) swapped.push_back(counterpart.value_or(plugin));
  }
  if (!has_any) throw bad_input("--baseline {}: the folder holds none of the candidate's plugins", checkout.string());
  plugins = std::move(swapped);
}

}  // namespace

Baseline baseline_from(const std::vector<std::string>& options) {
  Baseline baseline{own_program(), loaded_plugin_paths()};
  for (const Path file : options) {
    if (std::filesystem::is_directory(file)) {
      swap_checkout(file, baseline.plugins);
    } else if (!std::filesystem::is_regular_file(file)) {
      throw bad_input("--baseline {}: no such file", file.string());
    } else if (is_script(file) || file.extension() == ".so" ||
               file.filename().string().find(".so.") != std::string::npos) {
      swap_plugin(file, baseline.plugins);
    } else if (access(file.c_str(), X_OK) == 0) {
      baseline.program = {.file = file};
    } else {
      throw bad_input("--baseline {} is neither a program nor a plugin; for a stored report, use `assay compare`",
                      file.string());
    }
  }
  return baseline;
}

}  // namespace assay
