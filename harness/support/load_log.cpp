#include "harness/support/load_log.hpp"

#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <set>

#include <utility>
#include "harness/support/pinned_file.hpp"
#include "harness/support/project.hpp"

namespace assay {
namespace {

/// What compilers keep there is made from files that the log has, and comes and goes without changing a result.
std::vector<Path> cache_folders() {
  std::vector<Path> folders;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string_view name = text.substr(0, text.find('='));
    const Path value = text.substr(std::min(name.size() + 1, text.size()));
    if (value.empty()) continue;
    if (name.ends_with("_CACHE_DIR") || name.ends_with("_CACHE_HOME") || name.ends_with("_EXTENSIONS_DIR"))
      folders.push_back(resolved(value / "."));
    if (name != "HOME") continue;
    for (const char* cache : {".cache", ".triton", ".cupy", ".nv"}) folders.push_back(resolved(value / cache / "."));
  }
  return folders;
}

/// Ninja's log of what a compiler included. It holds records of paths, and others whose size has its top bit set.
std::vector<Path> sources_built_into(const Path& library) {
  constexpr std::size_t header_bytes = 16;
  constexpr std::uint32_t is_no_path = 1U << 31;
  const Path file = library.parent_path() / ".ninja_deps";
  std::error_code unreadable;
  if (!std::filesystem::exists(file, unreadable) || access(file.c_str(), R_OK) != 0) return {};
  const std::string log = read_file(file);
  std::vector<Path> sources;
  std::uint32_t size = 0;
  for (std::size_t at = header_bytes; at + sizeof size < log.size(); at += sizeof size + (size & ~is_no_path)) {
    std::memcpy(&size, &log[at], sizeof size);
    if ((size & is_no_path) != 0 || size <= sizeof size) continue;
    const std::string padded = log.substr(at + sizeof size, size - sizeof size);
    sources.push_back(library.parent_path() / padded.substr(0, padded.find('\0')));
  }
  return sources;
}

std::string line_of(const Load& load) {
  return static_cast<char>(load.kind) + load.stamp + '\t' + load.path.native() + '\0';
}

class Log {
 public:
  /// Whatever goes wrong here must not reach the code that is being watched.
  template <class Use>
  static void with(Use use) {
    Log& log = of_process();
    const std::lock_guard lock(log.turn_);
    try {
      use(log);
    } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): such a file can't have been loaded either
    }
  }

  [[nodiscard]] const std::vector<Load>& entries() const { return entries_; }

  bool is_first_sight(char use, const Path& file) {
    return seen_.insert(use + std::filesystem::absolute(file).native()).second;
  }

  void add_module(const Path& file) {
    if (add_if_installed(file) || !std::filesystem::is_regular_file(file)) return;
    const Path path = resolved(file);
    // One that is newer than this process was edited just now if it is a project's, and otherwise generated.
    if (is_cached(path) || (is_new(path) && !is_in(known_projects(), path))) return;
    folders_.insert(path.parent_path());
    add({Load::Kind::code, path, file_stamp(path)});
  }

  void add_read(const Path& file) {
    const Path path = resolved(file);
    const bool is_near_code = is_in(folders_, path) || is_in(known_projects(), path);
    if (is_near_code && path.extension() != ".pyc" && !installed_part_of(file)) add_input(path);
  }

  void add_new_libraries() {
    const std::uint64_t count = count_library_loads();
    const bool is_first_look = library_loads_ == 0;
    if (std::exchange(library_loads_, count) == count) return;
    for (const std::string& library : shared_objects()) {
      if (!library.starts_with('/') || !is_first_sight('l', library) || is_first_look || add_if_installed(library))
        continue;
      if (!library.starts_with("/proc/")) add_input(resolved(library));
      for (const Path& source : sources_built_into(library)) add_read(source);
    }
  }

  void add(Load load) {
    if (file_.get() >= 0) send(load);
    entries_.push_back(std::move(load));
  }

  void restart() { start_ = std::filesystem::file_time_type::clock::now(); }

  void send_to(const Path& file) {
    file_ = Descriptor(open(file.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    for (const Load& load : entries_) send(load);
  }

 private:
  static Log& of_process() {
    static Log log;
    return log;
  }

  void send(const Load& load) const {
    const std::string line = line_of(load);
    std::ignore = write(file_.get(), line.data(), line.size());
  }

  bool add_if_installed(const Path& file) {
    const std::optional<Path> part = installed_part_of(file);
    if (part && is_first_sight('i', *part)) add({Load::Kind::installed, resolved(*part)});
    return part.has_value();
  }

  [[nodiscard]] bool is_new(const Path& file) const { return std::filesystem::last_write_time(file) > start_; }

  template <class Folders>
  static bool is_in(const Folders& folders, const Path& file) {
    return std::ranges::any_of(folders, [&](const Path& each) { return each.has_filename() && is_within(file, each); });
  }

  void add_input(const Path& file) {
    if (std::filesystem::is_regular_file(file) && !is_new(file) && !is_cached(file))
      add({Load::Kind::code, file, file_stamp(file)});
  }

  /// A project may itself lie in such a folder.
  static bool is_cached(const Path& file) {
    return std::ranges::any_of(cache_folders(), [&](const Path& cache) {
      const auto is_its_project = [&](const Path& root) { return is_within(root, cache) && is_within(file, root); };
      return is_within(file, cache) && std::ranges::none_of(known_projects(), is_its_project);
    });
  }

  std::recursive_mutex turn_;
  std::filesystem::file_time_type start_ = std::filesystem::file_time_type::clock::now();
  std::vector<Load> entries_;
  std::set<std::string> seen_;
  std::set<Path> folders_;
  Descriptor file_;
  std::uint64_t library_loads_ = 0;
};

enum class FolderRole { plain, packages, environment, standard_library };

FolderRole role_of(const Path& folder) {
  static std::mutex turn;
  static std::map<std::string, FolderRole> known;
  const std::lock_guard lock(turn);
  const auto [entry, is_new] = known.try_emplace(folder.native(), FolderRole::plain);
  if (!is_new) return entry->second;
  std::error_code unreadable;
  for (const auto& each : std::filesystem::directory_iterator(folder, unreadable)) {
    const Path name = each.path().filename();
    // A stray record of a project's own build doesn't make its code another's.
    if (name.extension() == ".dist-info")
      return entry->second = marked_project(folder) == folder ? FolderRole::plain : FolderRole::packages;
    if (name == "pyvenv.cfg" || name == "conda-meta") entry->second = FolderRole::environment;
    if (name == "lib-dynload") entry->second = FolderRole::standard_library;
  }
  return entry->second;
}

}  // namespace

void log_module(const Path& file) {
  Log::with([&](Log& log) {
    if (log.is_first_sight('m', file)) log.add_module(file);
  });
}

void log_read(const Path& file) {
  Log::with([&](Log& log) {
    if (log.is_first_sight('r', file)) log.add_read(file);
  });
}

void log_written(const Path& file) {
  Log::with([&](Log& log) {
    if (log.is_first_sight('w', file)) log.add({Load::Kind::written, resolved(file)});
  });
}

void log_new_libraries() {
  Log::with([](Log& log) { log.add_new_libraries(); });
}

void restart_load_log() {
  Log::with([](Log& log) { log.restart(); });
}

void send_loads_to(const Path& file) {
  Log::with([&](Log& log) { log.send_to(file); });
}

std::vector<Load> loads_so_far() {
  std::vector<Load> loads;
  Log::with([&](Log& log) { loads = log.entries(); });
  return loads;
}

std::vector<Load> parse_loads(std::string_view log) {
  std::vector<Load> loads;
  for (std::size_t end = 0; (end = log.find('\0')) != std::string_view::npos; log.remove_prefix(end + 1)) {
    const std::size_t tab = log.find('\t');
    if (tab == 0 || tab > end) continue;
    loads.push_back(
        {static_cast<Load::Kind>(log[0]), log.substr(tab + 1, end - tab - 1), std::string(log.substr(1, tab - 1))});
  }
  return loads;
}

std::optional<Path> installed_part_of(const Path& file) {
  Path whole = std::filesystem::absolute(file).lexically_normal();
  for (Path part = whole; part.has_filename(); part = part.parent_path()) {
    const Path folder = part.parent_path();
    const FolderRole role = role_of(folder);
    if (role == FolderRole::packages) return part;
    if (role == FolderRole::standard_library) return folder / "lib-dynload";  // It changes with every release of Python
    if (role == FolderRole::environment && (part.filename() == "lib" || part.filename() == "lib64")) return whole;
  }
  return std::nullopt;
}

std::uint64_t count_library_loads() {
  std::uint64_t count = 0;
  const auto take = [](dl_phdr_info* object, std::size_t /*size*/, void* result) {
    *static_cast<std::uint64_t*>(result) = object->dlpi_adds;
    return 1;
  };
  dl_iterate_phdr(take, &count);
  return count;
}

std::vector<std::string> shared_objects() {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t /*size*/, void* list) {
        static_cast<std::vector<std::string>*>(list)->emplace_back(object->dlpi_name);
        return 0;
      },
      &paths);
  return paths;
}

}  // namespace assay
