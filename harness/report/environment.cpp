#include "harness/report/environment.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

namespace assay {
namespace {

/// Copies of one build may have any names.
std::set<std::string> plugin_hashes(const Software& software) {
  std::set<std::string> hashes;
  for (const PluginInfo& plugin : software.plugins) hashes.insert(plugin.hash + plugin.libraries_hash);
  return hashes;
}

}  // namespace

std::optional<std::string> build_difference(const Software& first, const Software& second) {
  for (const auto& [what, field] : {std::pair{"version", &Software::assay},
                                    {"revision", &Software::revision},
                                    {"compiler", &Software::compiler},
                                    {"flags", &Software::flags},
                                    {"CUDA compiler", &Software::cuda_compiler},
                                    {"CUDA flags", &Software::cuda_flags},
                                    {"program's hash", &Software::program_hash}}) {
    if (first.*field != second.*field) return fmt::format(R"({}: "{}" and "{}")", what, first.*field, second.*field);
  }
  if (plugin_hashes(first) == plugin_hashes(second)) return std::nullopt;
  return fmt::format("plugins' hashes: [{}] and [{}]", fmt::join(plugin_hashes(first), ", "),
                     fmt::join(plugin_hashes(second), ", "));
}

}  // namespace assay
