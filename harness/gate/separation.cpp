#include "harness/gate/separation.hpp"

#include "harness/driver/code_watch.hpp"
#include "harness/support/project.hpp"

namespace assay {
namespace {

bool are_alike(const Path& first, const Path& second) {
  return std::filesystem::is_regular_file(first) && std::filesystem::is_regular_file(second) &&
         MappedFile(first).bytes() == MappedFile(second).bytes();
}

bool holds_tensors(const Path& file) {
  constexpr std::array kinds{".npy", ".npz", ".safetensors", ".pt", ".pth", ".ckpt", ".gguf"};
  return std::ranges::count(kinds, file.extension().native()) > 0;
}

/// Both sides may load a file that is the same in both checkouts, or tensors of which the baseline has no other copy.
bool is_harmless(const Path& file, const Baseline& baseline) {
  if (!baseline.is_one_sides(file)) return true;
  const std::optional<Path> own = baseline.checkouts ? baseline.checkouts->counterpart_of(file) : std::nullopt;
  return own ? are_alike(*own, file) : holds_tensors(file);
}

/// The source from which a package was installed, if it lies near the top of this folder.
std::optional<Path> source_of(const Path& package, const Path& folder) {
  namespace fs = std::filesystem;
  constexpr int max_depth = 2;
  const auto first_file = [](const Path& path) { return fs::is_directory(path) ? path / "__init__.py" : path; };
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    const Path& path = entry->path();
    if (entry.depth() == max_depth || path.filename().native().starts_with('.')) entry.disable_recursion_pending();
    if (path.filename() == package.filename() && !same_file(path, package) &&
        are_alike(first_file(path), first_file(package)))
      return path;
  }
  return std::nullopt;
}

void require_no_installed_copy(const Baseline& baseline, const LoadedCode& before, const LoadedCode& after) {
  if (!baseline.checkouts) return;
  for (const auto& entry : before.installed) {
    const Path package = entry.first;
    if (!after.installed.contains(package) || baseline.is_shared(package) || same_file(package, own_program().prefix))
      continue;
    const std::optional<Path> source = source_of(package, baseline.checkouts->candidate);
    if (!source || !baseline.is_one_sides(*source)) continue;
    throw bad_input(
        "both sides imported {}, an installed copy of {}; install it with `pip install -e`, so that each side gets its "
        "own, or say {} {}",
        package.string(), source->string(), baseline.shared_option, source->string());
  }
}

}  // namespace

LoadedCode all_code_of(const Report& report) {
  LoadedCode all;
  for (const auto& entry : report.code) {
    LoadedCode code = code_at(report, entry.second);
    all.files.merge(code.files);
    all.installed.merge(code.installed);
  }
  return all;
}

void require_separate(const Baseline& baseline, const LoadedCode& before, const LoadedCode& after) {
  if (!baseline.has_own_code) return;
  const Checkouts* whole = baseline.has_whole_checkout && baseline.checkouts ? &*baseline.checkouts : nullptr;
  const auto require_harmless = [&](const std::string& file, const char* what) {
    if (is_harmless(file, baseline)) return;
    throw bad_input("{0} {1}, so a change to it would go unseen; {2}, or say {3} {1}", what, file,
                    whole != nullptr ? "each side must find its own copy from its plugin's folder"
                                     : "give --baseline a whole checkout",
                    baseline.shared_option);
  };
  for (const auto& [file, fingerprint] : before.files) {
    if (after.files.contains(file)) require_harmless(file, "both sides loaded");
    if (whole != nullptr && whole->is_candidates(file)) require_harmless(file, "the baseline loaded the candidate's");
  }
  for (const auto& [file, fingerprint] : after.files) {
    if (whole != nullptr && whole->is_baselines(file)) require_harmless(file, "the candidate loaded the baseline's");
  }
  require_no_installed_copy(baseline, before, after);
}

}  // namespace assay
