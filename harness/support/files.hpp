#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace assay {

using Path = std::filesystem::path;

class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept { std::swap(fd_, other.fd_); }
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  [[nodiscard]] int get() const { return fd_; }

 private:
  int fd_ = -1;
};

/// Maps a file, so that reading a header costs nothing more and a large tensor is never copied twice.
class MappedFile {
 public:
  explicit MappedFile(const Path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  [[nodiscard]] std::string_view bytes() const { return {static_cast<const char*>(start_), size_}; }

 private:
  void* start_ = nullptr;
  std::size_t size_ = 0;
};

/// A new folder, removed with the object.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] const Path& path() const { return path_; }

 private:
  Path path_;
};

/// Reads a file or pipe, stopping once it holds more than `max_bytes`.
std::string read_file(const Path& path, std::size_t max_bytes = std::string::npos);

/// The path that leads from the folder `base` to `target`.
Path path_from(const Path& base, const Path& target);

bool same_file(const Path& first, const Path& second);

/// The cause of the last failed system call.
std::string system_error_text();

}  // namespace assay
