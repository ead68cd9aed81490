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

std::string read_file(const Path& path, std::size_t max_bytes) {
  const Descriptor file = open_for_reading(path, 0);
  std::string contents;
  std::error_code not_a_file;
  if (const auto size = fs::file_size(path, not_a_file); !not_a_file && size <= max_bytes) contents.reserve(size);
  std::array<char, 65536> block{};
  while (contents.size() <= max_bytes) {
    const ssize_t count = read(file.get(), block.data(), block.size());
    if (count == 0) break;
    if (count < 0 && errno != EINTR) throw bad_input("{}: {}", path.string(), system_error_text());
    if (count > 0) contents.append(block.data(), count);
  }
  return contents;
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

std::string system_error_text() { return std::generic_category().message(errno); }

}  // namespace assay
