#include "harness/gate/git_export.hpp"

#include <sstream>

#include "harness/support/child_process.hpp"
#include "harness/support/failure.hpp"
#include "harness/support/project.hpp"

namespace assay {
namespace {

/// What it prints, without the last newline. Its complaints go to standard error.
std::optional<std::string> git(const Path& folder, const std::vector<std::string>& arguments,
                               const std::vector<std::string>& environment = {}) {
  std::vector<std::string> command{
      "/usr/bin/env", "git", "-C", folder, "-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false"};
  command.insert(command.end(), arguments.begin(), arguments.end());
  Finished finished = run_program(command, environment);
  if (finished.output.ends_with('\n')) finished.output.pop_back();
  return finished.exit_code == 0 ? std::optional(finished.output) : std::nullopt;
}

}  // namespace

GitExport::GitExport(const std::string& revision, const Path& folder) {
  const std::optional<std::string> root = git(folder, {"rev-parse", "--show-toplevel"});
  if (!root)
    throw bad_input("a gate against the revision \"{}\" needs git, and a repository around {}", revision,
                    folder.string());
  const auto commit = git(*root, {"rev-parse", "--verify", "--quiet", "--end-of-options", revision + "^{commit}"});
  if (!commit) throw bad_input("git knows no revision \"{}\" here; a clone in CI may have to fetch it first", revision);
  // Under the same name, since the repository's folder may itself be a package.
  checkouts_ = {resolved(*root), resolved(scratch_.path() / "baseline" / Path(*root).filename())};
  std::filesystem::create_directories(checkouts_.baseline / ".git");  // It marks a project's root
  export_tree(*root, *commit, checkouts_.baseline);
}

/// Through an index of its own. `git archive` would leave out what is marked export-ignore, as tests often are.
void GitExport::export_tree(const Path& repository, const std::string& commit, const Path& target) const {
  const std::vector index{"GIT_INDEX_FILE=" + (scratch_.path() / ("index-" + commit)).string()};
  const std::optional<std::string> entries = git(repository, {"ls-tree", "-r", "-z", commit});
  if (!entries || !git(repository, {"read-tree", commit}, index) ||
      !git(repository, {"checkout-index", "--all", "--prefix=" + (target / "").string()}, index))
    throw bad_input("git can't check out {} of {}", commit, repository.string());
  std::istringstream list(*entries);
  std::string mode;
  std::string type;
  std::string object;
  for (std::string path; list >> mode >> type >> object && std::getline(list.ignore(), path, '\0');) {
    if (type == "commit" && std::filesystem::exists(repository / path / ".git"))
      export_tree(repository / path, object, target / path);
  }
}

}  // namespace assay
