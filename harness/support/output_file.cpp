#include "harness/support/output_file.hpp"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <optional>

namespace assay {
namespace fs = std::filesystem;
namespace {

/// Follows links such as /dev/stdout and /dev/fd/3 as far as this process's table of descriptors.
std::optional<int> own_descriptor(Path path) {
  constexpr int max_links = 40;
  std::error_code error;
  path = fs::absolute(path, error);
  for (int link = 0; link < max_links && fs::is_symlink(path, error); ++link) {
    const std::string name = path.filename();
    int descriptor = 0;
    const bool is_number = std::from_chars(name.data(), name.data() + name.size(), descriptor).ec == std::errc();
    if (is_number && same_file(path.parent_path(), "/proc/self/fd")) return descriptor;
    path = path.parent_path() / fs::read_symlink(path, error);
  }
  return std::nullopt;
}

/// Closes the file. If the result is false, `errno` has the cause.
bool write_pieces(std::FILE* file, const std::function<void(const TakePiece&)>& produce, bool durable) {
  if (file == nullptr) return false;
  bool good = true;
  produce([&](std::string_view piece) {
    good = good && (piece.empty() || std::fwrite(piece.data(), 1, piece.size(), file) == piece.size());
  });
  good = good && std::fflush(file) == 0 && (!durable || fdatasync(fileno(file)) == 0);
  return std::fclose(file) == 0 && good;
}

Failure write_failure(const Path& path) {
  const bool machine = errno == ENOSPC || errno == EDQUOT || errno == EFBIG || errno == EIO || errno == EPIPE;
  return {machine ? Exit::machine : Exit::bad_input,
          fmt::format("can't write {}: {}", path.string(), system_error_text())};
}

}  // namespace

bool is_stream(const Path& path) {
  std::error_code ignored;
  return own_descriptor(path) || (fs::exists(path, ignored) && !fs::is_regular_file(path, ignored));
}

void write_atomically(const Path& path, const std::vector<std::string_view>& pieces) {
  stream_atomically(path, [&](const TakePiece& take) { std::ranges::for_each(pieces, take); });
}

void stream_atomically(const Path& path, const std::function<void(const TakePiece&)>& produce) {
  if (is_stream(path)) {
    const std::optional<int> descriptor = own_descriptor(path);
    std::FILE* stream = descriptor ? fdopen(dup(*descriptor), "w") : std::fopen(path.c_str(), "we");
    if (!write_pieces(stream, produce, false)) throw write_failure(path);
    return;
  }
  std::error_code error;
  const Path target = fs::is_symlink(path, error) ? fs::weakly_canonical(path, error) : path;
  if (target.has_parent_path() && !fs::create_directories(target.parent_path(), error) && error) {
    errno = error.value();
    throw write_failure(path);
  }
  const Path draft = target.parent_path() / fmt::format(".assay-{}.tmp", getpid());
  if (!write_pieces(std::fopen(draft.c_str(), "we"), produce, true) ||
      std::rename(draft.c_str(), target.c_str()) != 0) {
    const int cause = errno;
    fs::remove(draft, error);
    errno = cause;
    throw write_failure(path);
  }
}

void write_standard_output(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw machine_limit("can't write to standard output: {}", system_error_text());
  }
}

}  // namespace assay
