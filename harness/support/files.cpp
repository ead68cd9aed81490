#include "harness/support/files.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <system_error>

#include "harness/support/failure.hpp"

namespace assay {
namespace fs = std::filesystem;
namespace {

Descriptor open_for_reading(const Path& path, int flags) {
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | flags));
  if (file.get() < 0) throw bad_input("{}: {}", path.string(), system_error_text());
  return file;
}

bool write_pieces(const Path& path, const std::vector<std::string_view>& pieces, bool durable) {
  std::FILE* file = std::fopen(path.c_str(), "we");
  if (file == nullptr) return false;
  bool good = true;
  for (const std::string_view piece : pieces) {
    good = good && (piece.empty() || std::fwrite(piece.data(), 1, piece.size(), file) == piece.size());
  }
  good = good && std::fflush(file) == 0 && (!durable || fdatasync(fileno(file)) == 0);
  return std::fclose(file) == 0 && good;
}

}  // namespace

Descriptor::~Descriptor() {
  if (fd_ >= 0) close(fd_);
}

MappedFile::MappedFile(const Path& path) {
  const Descriptor file = open_for_reading(path, O_NONBLOCK);  // Opening a named pipe would otherwise wait for ever
  struct stat status {};
  if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) throw bad_input("{}: not a file", path.string());
  if (status.st_size == 0) return;
  void* start = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (start == MAP_FAILED) throw machine_limit("{}: {}", path.string(), system_error_text());
  start_ = start;
  size_ = status.st_size;
}

MappedFile::~MappedFile() {
  if (start_ != nullptr) munmap(start_, size_);
}

TemporaryFolder::TemporaryFolder() {
  std::string name = fs::temp_directory_path() / "assay-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw machine_limit("can't make {}: {}", name, system_error_text());
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string read_file(const Path& path, std::size_t most_bytes) {
  const Descriptor file = open_for_reading(path, 0);
  std::string contents;
  std::array<char, 65536> block{};
  while (contents.size() <= most_bytes) {
    const ssize_t count = read(file.get(), block.data(), block.size());
    if (count == 0) break;
    if (count < 0 && errno != EINTR) throw bad_input("{}: {}", path.string(), system_error_text());
    if (count > 0) contents.append(block.data(), count);
  }
  return contents;
}

void write_atomically(const Path& path, const std::vector<std::string_view>& pieces) {
  const auto refusal = [&] {
    const Exit exit = errno == ENOSPC || errno == EDQUOT ? Exit::machine : Exit::bad_input;
    return Failure(exit, fmt::format("can't write {}: {}", path.string(), system_error_text()));
  };
  std::error_code ignored;
  if (fs::exists(path, ignored) && !fs::is_regular_file(path, ignored)) {
    // Renaming would replace a device such as /dev/null.
    if (!write_pieces(path, pieces, false)) throw refusal();
    return;
  }
  const Path target = fs::is_symlink(path, ignored) ? fs::weakly_canonical(path, ignored) : path;
  if (target.has_parent_path()) fs::create_directories(target.parent_path(), ignored);
  const Path draft = target.parent_path() / fmt::format(".assay-{}.tmp", getpid());
  if (!write_pieces(draft, pieces, true) || std::rename(draft.c_str(), target.c_str()) != 0) {
    const int cause = errno;
    fs::remove(draft, ignored);
    errno = cause;
    throw refusal();
  }
}

Path path_from(const Path& base, const Path& target) {
  // Only folders are resolved: a linked file keeps its own name, whose extension says how to read it.
  const Path whole = fs::absolute(target);
  const Path folder = fs::proximate(whole.parent_path(), fs::absolute(base / "."));
  return (folder / whole.filename()).lexically_normal();
}

bool same_file(const Path& first, const Path& second) {
  std::error_code ignored;
  return fs::equivalent(first, second, ignored);
}

Path own_program() { return fs::read_symlink("/proc/self/exe"); }

std::string system_error_text() { return std::generic_category().message(errno); }

}  // namespace assay
