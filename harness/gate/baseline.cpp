#include "harness/gate/baseline.hpp"

#include <unistd.h>

#include <algorithm>

#include "harness/catalog/plugins.hpp"
#include "harness/export/exports.hpp"
#include "harness/support/failure.hpp"
#include "harness/support/load_log.hpp"
#include "harness/support/project.hpp"

namespace assay {
namespace {

/// A baseline plugin stands in for the candidate's of the same file name, or for its only one of that language.
void swap_plugin(const Path& plugin, Baseline& baseline) {
  std::vector<Path>& plugins = baseline.plugins;
  const auto is_alike = [&](const Path& other) { return is_script(other) == is_script(plugin); };
  auto replaced = std::ranges::find(plugins, plugin.filename(), &Path::filename);
  if (std::ranges::count_if(plugins, is_alike) == 1) replaced = std::ranges::find_if(plugins, is_alike);
  if (plugins.size() == 1) replaced = plugins.begin();
  if (replaced == plugins.end()) {
    throw bad_input("--baseline {}: the candidate, in --plugin or the config, has no plugin of that name",
                    plugin.string());
  }
  if (same_file(*replaced, plugin)) return baseline.shared.push_back(resolved(plugin));
  baseline.has_own_code = true;
  baseline.projects.push_back(project_of(*replaced));
  if (!baseline.checkouts) baseline.checkouts = Checkouts::around(*replaced, plugin);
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

/// A plugin that the checkout lacks is new, and so are its cases. Only a third party's library serves both sides.
void swap_checkout(const Path& checkout, Baseline& baseline) {
  std::vector<Path> swapped;
  for (const Path& plugin : baseline.plugins) {
    const std::optional<Path> counterpart = counterpart_in(checkout, plugin);
    if (counterpart && same_file(*counterpart, plugin))
      throw bad_input("--baseline {}: that is the candidate's own checkout", checkout.string());
    if (counterpart && !baseline.has_whole_checkout) {
      baseline.checkouts = Checkouts::around(plugin, *counterpart);
      baseline.has_own_code = baseline.has_whole_checkout = true;
      baseline.projects.push_back(project_of(plugin));
    }
    const bool serves_both = baseline.is_shared(plugin) || (!is_script(plugin) && !baseline.is_one_sides(plugin));
    if (counterpart || serves_both) swapped.push_back(counterpart.value_or(plugin));
  }
  if (!baseline.has_whole_checkout)
    throw bad_input("--baseline {}: the folder holds none of the candidate's plugins", checkout.string());
  baseline.plugins = std::move(swapped);
}

void swap_program(const Path& file, Baseline& baseline) {
  baseline.program = {.file = file};
  if (same_file(file, own_program().file)) return;
  baseline.has_own_code = true;
  if (!baseline.checkouts) baseline.checkouts = Checkouts::around(own_program().file, file);
}

/// A script that the revision lacks is new, and so are its cases.
void swap_revision(const std::string& revision, const Path& folder, Baseline& baseline) {
  baseline.exported = std::make_shared<GitExport>(revision, folder);
  const Checkouts& checkouts = baseline.checkouts.emplace(baseline.exported->checkouts());
  baseline.has_own_code = baseline.has_whole_checkout = true;
  baseline.projects.push_back(checkouts.candidate);
  const std::vector<Path> candidates = loaded_plugin_paths();
  std::erase_if(baseline.plugins, [&](const Path& plugin) {
    return is_script(plugin) && std::ranges::count(candidates, plugin) > 0 && baseline.is_one_sides(plugin) &&
           !checkouts.counterpart_of(plugin);
  });
}

void share(const std::vector<std::string>& paths, Baseline& baseline) {
  for (const Path path : paths) {
    if (!std::filesystem::exists(path))
      throw bad_input("{} {}: no such file or folder", baseline.shared_option, path.string());
    baseline.shared.push_back(resolved(std::filesystem::is_directory(path) ? path / "." : path));
  }
}

/// The cases of a plugin that both sides load would be compared with themselves.
void swap_remaining_plugins(Baseline& baseline) {
  const std::vector<Path> candidates = loaded_plugin_paths();
  for (Path& plugin : baseline.plugins) {
    if (std::ranges::count(candidates, plugin) == 0 || !baseline.is_one_sides(plugin)) continue;
    const std::optional<Path> own = baseline.checkouts ? baseline.checkouts->counterpart_of(plugin) : std::nullopt;
    if (!own) {
      throw bad_input(
          "both sides would run the candidate's {0}; give its older version in another --baseline, or say --shared {0}",
          plugin.string());
    }
    plugin = *own;
  }
}

}  // namespace

bool Baseline::is_shared(const Path& file) const {
  return std::ranges::any_of(shared, [path = resolved(file)](const Path& each) { return is_within(path, each); });
}

bool Baseline::is_one_sides(const Path& file) const {
  const auto holds = [path = resolved(file)](const Path& folder) {
    return folder.has_filename() && is_within(path, folder);
  };
  const bool is_in_project =
      std::ranges::any_of(projects, holds) || (has_whole_checkout && checkouts && holds(checkouts->baseline));
  return is_in_project && !is_shared(file) && !installed_part_of(file);
}

Baseline baseline_from(const std::vector<std::string>& options, const std::vector<std::string>& shared,
                       const std::vector<Path>& configs) {
  Baseline baseline{.program = own_program(), .plugins = loaded_plugin_paths(), .projects = {project_of("any")}};
  for (const Path& config : configs) {
    if (!is_within(resolved(config), resolved(own_program().prefix / "share")))
      baseline.projects.push_back(project_of(config));
  }
  share(shared, baseline);
  constexpr std::string_view git_prefix = "git:";
  for (const Path file : options) {
    if (file.native().starts_with(git_prefix)) {
      if (baseline.plugins.empty())
        throw bad_input(
            "--baseline {}: the config has no plugin to take from git; for the program's own kernels, build that "
            "revision and give its program",
            file.string());
      swap_revision(file.native().substr(git_prefix.size()), resolved(baseline.plugins.front()).parent_path(),
                    baseline);
    } else if (std::filesystem::is_directory(file)) {
      swap_checkout(file, baseline);
    } else if (!std::filesystem::is_regular_file(file)) {
      throw bad_input("--baseline {}: no such file", file.string());
    } else if (is_script(file) || file.extension() == ".so" ||
               file.filename().string().find(".so.") != std::string::npos) {
      swap_plugin(file, baseline);
    } else if (winners_format().recognises(MappedFile(file).bytes())) {
      baseline.winners = resolved(file);
    } else if (access(file.c_str(), X_OK) == 0) {
      swap_program(file, baseline);
    } else {
      throw bad_input("--baseline {} is neither a program nor a plugin; for a stored report, use `assay compare`",
                      file.string());
    }
  }
  if (baseline.has_own_code) swap_remaining_plugins(baseline);
  return baseline;
}

Baseline baseline_of_tests(const std::string& revision, const Path& project, const std::vector<std::string>& shared) {
  Baseline baseline{.shared_option = "--assay-shared"};
  share(shared, baseline);
  swap_revision(revision, project, baseline);
  return baseline;
}

}  // namespace assay
