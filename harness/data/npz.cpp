// NumPy's .npz: a ZIP archive of .npy files.

#include <zip.h>

#include <algorithm>

#include "harness/data/stored_tensor.hpp"
#include "harness/support/failure.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

constexpr std::string_view member_suffix = ".npy";

class Archive {
 public:
  explicit Archive(std::string_view file) {
    if (!file.starts_with("PK")) throw bad_input("not a .npz file: it is no ZIP archive");
    zip_error_t error;
    zip_error_init(&error);
    const std::unique_ptr<zip_error_t, void (*)(zip_error_t*)> error_owner(&error, zip_error_fini);
    zip_source_t* source = zip_source_buffer_create(file.data(), file.size(), 0, &error);
    if (source != nullptr) zip_.reset(zip_open_from_source(source, ZIP_RDONLY, &error));
    if (zip_) return;
    zip_source_free(source);
    throw bad_input("truncated or damaged: {}", zip_error_strerror(&error));
  }

  [[nodiscard]] std::vector<std::string> keys() const {
    std::vector<std::string> keys;
    for (zip_int64_t index = 0; index < zip_get_num_entries(zip_.get(), 0); ++index) {
      const char* text = zip_get_name(zip_.get(), index, 0);
      const std::string_view name = text != nullptr ? text : "";
      if (name.ends_with(member_suffix)) keys.emplace_back(name.substr(0, name.size() - member_suffix.size()));
    }
    return keys;
  }

  [[nodiscard]] std::optional<zip_stat_t> find(const std::string& key) const {
    constexpr std::uint64_t deflates_best_ratio = 1032;
    zip_stat_t member;
    if (zip_stat(zip_.get(), (key + std::string(member_suffix)).c_str(), 0, &member) != 0) return std::nullopt;
    if (member.size / deflates_best_ratio > member.comp_size)
      throw bad_input("damaged: {} bytes can't unpack to {}", member.comp_size, member.size);
    return member;
  }

  /// Enough for the array's header.
  [[nodiscard]] std::string start_of(const zip_stat_t& member) const {
    std::string bytes(std::min<std::uint64_t>(member.size, 1 << 16), 0);
    read_into(open(member).get(), bytes);
    return bytes;
  }

  [[nodiscard]] std::string whole(const zip_stat_t& member) const {
    const File file = open(member);
    std::string bytes(member.size, 0);
    read_into(file.get(), bytes);
    char beyond = 0;  // The library compares the checksum once it is asked to read past the end
    if (zip_fread(file.get(), &beyond, 1) != 0) throw bad_input("damaged: the array's checksum is wrong");
    return bytes;
  }

 private:
  using File = std::unique_ptr<zip_file_t, int (*)(zip_file_t*)>;

  [[nodiscard]] File open(const zip_stat_t& member) const {
    File file(zip_fopen_index(zip_.get(), member.index, 0), zip_fclose);
    if (!file) throw bad_input("the array can't be unpacked: {}", zip_strerror(zip_.get()));
    return file;
  }

  static void read_into(zip_file_t* file, std::string& bytes) {
    for (std::size_t done = 0; done < bytes.size();) {
      const zip_int64_t count = zip_fread(file, &bytes[done], std::min<std::size_t>(bytes.size() - done, 1 << 30));
      if (count <= 0) throw bad_input("damaged: the array unpacks to only {} of {} bytes", done, bytes.size());
      done += count;
    }
  }

  std::unique_ptr<zip_t, void (*)(zip_t*)> zip_{nullptr, zip_discard};
};

}  // namespace

StoredTensor parse_npz(std::string_view file, const std::string& key, Wanted wanted) {
  const Archive archive(file);
  const std::optional<zip_stat_t> member = archive.find(key);
  if (!member) throw bad_input("{}", unknown_name("array", key, archive.keys()));
  // SciPy's other formats use the same names, and would read as the transpose, or worse.
  if (const auto format_member = key == "indptr" ? archive.find("format") : std::nullopt) {
    std::string format = archive.start_of(*format_member);
    std::erase(format, '\0');
    if (!format.ends_with("csr")) throw bad_input("the sparse matrix is not in CSR format; save it after .tocsr()");
  }

  StoredTensor stored = parse_npy_start(archive.start_of(*member), member->size);
  stored.bytes = {};
  if (member->size > host_memory_bytes() / 2) {
    throw machine_limit("too large for memory: it unpacks to {}", bytes_text(static_cast<double>(member->size)));
  }
  if (wanted == Wanted::shape) return stored;
  stored.unpacked = std::make_shared<std::string>(archive.whole(*member));
  stored.bytes = std::string_view(*stored.unpacked).substr(member->size - stored.needed_bytes());
  return stored;
}

}  // namespace assay
