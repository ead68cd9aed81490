#include "harness/support/checkouts.hpp"

#include <fmt/format.h>

#include <sstream>

#include "harness/support/load_log.hpp"
#include "harness/support/project.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

constexpr const char* candidate_variable = "ASSAY_CANDIDATE_CHECKOUT";
constexpr const char* baseline_variable = "ASSAY_BASELINE_CHECKOUT";

}  // namespace

std::optional<Checkouts> Checkouts::around(const Path& candidates_file, const Path& baselines_file) {
  Checkouts found{resolved(candidates_file), resolved(baselines_file)};
  if (found.candidate.filename() != found.baseline.filename()) return std::nullopt;
  const Path project = project_of(candidates_file);
  while (found.candidate != project && found.candidate.has_filename() &&
         found.candidate.filename() == found.baseline.filename())
    found = {found.candidate.parent_path(), found.baseline.parent_path()};
  return found.candidate == found.baseline ? std::nullopt : std::optional(found);
}

std::optional<Checkouts> Checkouts::from_environment() {
  const char* candidate = std::getenv(candidate_variable);
  const char* baseline = std::getenv(baseline_variable);
  return candidate != nullptr && baseline != nullptr ? std::optional(Checkouts{candidate, baseline}) : std::nullopt;
}

bool Checkouts::is_candidates(const Path& path) const {
  return is_within(path, candidate) && !(is_within(baseline, candidate) && is_within(path, baseline));
}

std::optional<Path> Checkouts::counterpart_of(const Path& path) const {
  const bool is_folder = std::filesystem::is_directory(path);
  const Path whole = resolved(is_folder ? path / "." : path);
  if (!is_candidates(whole) || installed_part_of(is_folder ? path / "any" : path)) return std::nullopt;
  const Path own = resolved(baseline / whole.lexically_relative(candidate));
  return std::filesystem::exists(own) ? std::optional(own) : std::nullopt;
}

std::vector<std::string> Checkouts::environment() const {
  std::vector<std::string> settings{fmt::format("{}={}", candidate_variable, candidate.string()),
                                    fmt::format("{}={}", baseline_variable, baseline.string())};
  for (const char* name : {"PYTHONPATH", "LD_LIBRARY_PATH"}) {
    const char* value = std::getenv(name);
    if (value == nullptr) continue;
    std::vector<std::string> folders;
    std::istringstream list(value);
    for (std::string folder; std::getline(list, folder, ':');)
      folders.push_back(counterpart_of(folder.empty() ? "." : folder).value_or(folder));
    settings.push_back(fmt::format("{}={}", name, join(folders, ":")));
  }
  return settings;
}

}  // namespace assay
