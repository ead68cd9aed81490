#include "harness/support/project.hpp"

#include <algorithm>
#include <mutex>
#include <set>

#include "harness/support/hash.hpp"

namespace assay {
namespace {

Path working_project() {
  const Path here = std::filesystem::current_path();
  return marked_project(here).value_or(here);
}

struct Projects {
  std::mutex turn;
  std::set<Path> roots{working_project()};
};

Projects& projects() {
  static Projects all;
  return all;
}

Path home_folder() {
  const char* home = std::getenv("HOME");
  return home != nullptr && *home == '/' ? resolved(Path(home) / ".") : "/";
}

/// Too short to tell a name from the many others that share it.
std::string stand_in_for(const Path& name) { return fmt::format("<{:04x}>", stream_key(0, name.native()) >> 48); }

bool is_stand_in(const Path& name) {
  return name.native().size() == 6 && name.native().starts_with('<') && name.native().ends_with('>');
}

std::optional<Path> find_from(Path folder, Path::iterator next, const Path::iterator& end) {
  for (; next != end && !is_stand_in(*next); ++next) folder /= *next;
  std::error_code unreadable;
  if (next == end) return std::filesystem::exists(folder, unreadable) ? std::optional(folder) : std::nullopt;
  for (const auto& entry : std::filesystem::directory_iterator(folder / ".", unreadable)) {
    if (stand_in_for(entry.path().filename()) != *next) continue;
    if (auto found = find_from(folder / entry.path().filename(), std::next(next), end)) return found;
  }
  return std::nullopt;
}

bool may_be_in_name(unsigned char letter) {
  return std::isalnum(letter) != 0 || letter >= 0x80 || letter == '_' || letter == '-';
}

/// Where a path starts with `folder`. `inside` replaces that with its slash, and `alone` the folder by itself.
void replace_folder(std::string& text, const std::string& folder, std::string_view inside, std::string_view alone) {
  for (std::size_t at = 0; (at = text.find(folder, at)) != std::string::npos; ++at) {
    const std::size_t end = at + folder.size();
    const bool follows_flag = at >= 2 && text[at - 2] == '-';  // As in -I/home
    const bool continues_path = at > 0 && !follows_flag && (may_be_in_name(text[at - 1]) || text[at - 1] == '.');
    if (continues_path || may_be_in_name(text[end])) continue;
    text[end] == '/' ? text.replace(at, folder.size() + 1, inside) : text.replace(at, folder.size(), alone);
  }
}

}  // namespace

Path resolved(const Path& path) {
  const Path whole = std::filesystem::absolute(path);
  std::error_code unreadable;
  const Path folder = std::filesystem::weakly_canonical(whole.parent_path(), unreadable);
  const Path normal = (unreadable ? whole : folder / whole.filename()).lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
}

bool is_within(const Path& path, const Path& folder) { return std::ranges::mismatch(folder, path).in1 == folder.end(); }

std::optional<Path> marked_project(const Path& folder) {
  for (Path each = resolved(folder / "."); each.has_filename(); each = each.parent_path()) {
    std::error_code unreadable;
    for (const char* mark : {".git", "pyproject.toml", "setup.py"}) {
      if (std::filesystem::exists(each / mark, unreadable)) return each;
    }
  }
  return std::nullopt;
}

Path project_of(const Path& file) {
  const Path folder = resolved(file).parent_path();
  const Path here = std::filesystem::current_path();
  return marked_project(folder).value_or(here.has_filename() && is_within(folder, here) ? here : folder);
}

void add_project_of(const Path& file) {
  const std::lock_guard lock(projects().turn);
  projects().roots.insert(project_of(file));
}

std::vector<Path> known_projects() {
  const std::lock_guard lock(projects().turn);
  return {projects().roots.begin(), projects().roots.end()};
}

std::string published_path(const Path& base, const Path& target) {
  std::vector<Path> outer{project_of(target).parent_path(), home_folder()};
  for (const Path& root : known_projects()) outer.push_back(root.parent_path());
  Path reached = resolved(base / ".");
  Path published;
  for (const Path& name : path_from(base, target)) {
    reached = name == ".." ? reached.parent_path() : reached / name;
    const bool is_outer = std::ranges::any_of(outer, [&](const Path& folder) { return is_within(folder, reached); });
    published /= name != ".." && is_outer ? Path(stand_in_for(name)) : name;
  }
  return published;
}

Path path_at(const Path& base, const std::string& path) {
  const Path written = path;
  if (std::ranges::none_of(written, is_stand_in)) return base / written;
  return find_from(base, written.begin(), written.end()).value_or(base / written);
}

std::string relocated(const std::string& path, const Path& from, const Path& to) {
  Path moved;
  // Its writer may have known of projects that this process doesn't.
  for (const Path& name : Path(published_path(to, path_at(from, path))))
    moved /= path.find(stand_in_for(name)) == std::string::npos ? name : Path(stand_in_for(name));
  return moved;
}

std::string without_outer_folders(std::string text) {
  if (text.find('/') == std::string::npos) return text;
  const std::vector<Path> roots = known_projects();
  std::set<Path, std::greater<>> folders;  // Each comes before the folders above it
  const auto add_upwards = [&](Path folder) {
    for (; folder.has_filename(); folder = folder.parent_path()) folders.insert(folder);
  };
  std::ranges::for_each(roots, add_upwards);
  add_upwards(home_folder());
  for (const Path& folder : folders) {
    const bool is_root = std::ranges::count(roots, folder) > 0;
    replace_folder(text, folder, is_root ? "" : ".../", is_root ? "." : "...");
  }
  return text;
}

}  // namespace assay
