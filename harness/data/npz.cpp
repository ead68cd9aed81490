// NumPy's .npz: a ZIP archive of .npy files, stored or deflated, with ZIP64 fields where sizes need them.

#include <zlib.h>

#include <algorithm>
#include <map>

#include "harness/data/stored_tensor.hpp"
#include "harness/support/failure.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

std::string_view zip_part(std::string_view bytes, std::uint64_t offset, std::uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset)
    throw bad_input("truncated or damaged: a part lies outside the archive");
  return bytes.substr(offset, size);
}

std::uint64_t zip_number(std::string_view bytes, std::uint64_t offset, std::size_t size) {
  std::uint64_t value = 0;
  std::memcpy(&value, zip_part(bytes, offset, size).data(), size);
  return value;
}

struct Member {
  std::uint64_t flags, method, checksum, size, packed_size, offset;
};

void read_zip64_fields(std::string_view extra, Member& member) {
  for (std::size_t at = 0; at + 4 <= extra.size(); at += 4 + zip_number(extra, at + 2, 2)) {
    if (zip_number(extra, at, 2) != 1) continue;
    std::size_t next = at + 4;
    for (std::uint64_t* field : {&member.size, &member.packed_size, &member.offset}) {
      if (*field != UINT32_MAX) continue;
      *field = zip_number(extra, next, 8);
      next += 8;
    }
  }
}

std::map<std::string, Member> read_directory(std::string_view file) {
  if (!file.starts_with("PK")) throw bad_input("not a .npz file: it is no ZIP archive");
  const std::size_t end = file.rfind("PK\5\6");
  if (end == std::string_view::npos) throw bad_input("truncated: the archive's directory is missing");
  std::uint64_t at = zip_number(file, end + 16, 4);
  if (end >= 20 && file.substr(end - 20).starts_with("PK\6\7"))
    at = zip_number(zip_part(file, zip_number(file, end - 12, 8), 56), 48, 8);

  std::map<std::string, Member> members;
  while (zip_part(file, at, 4) == "PK\1\2") {
    const auto field = [header = zip_part(file, at, 46)](int offset, int size) {
      return zip_number(header, offset, size);
    };
    Member member{field(8, 2), field(10, 2), field(16, 4), field(24, 4), field(20, 4), field(42, 4)};
    const std::string_view name = zip_part(file, at + 46, field(28, 2));
    read_zip64_fields(zip_part(file, at + 46 + name.size(), field(30, 2)), member);
    if (name.ends_with(".npy")) members[std::string(name.substr(0, name.size() - 4))] = member;
    at += 46 + name.size() + field(30, 2) + field(32, 2);
  }
  return members;
}

/// The member's first `size` bytes.
std::string unpack(std::string_view file, const Member& member, std::size_t size) {
  constexpr std::uint64_t deflates_best_ratio = 1032;
  const std::string_view header = zip_part(file, member.offset, 30);
  const std::string_view packed =
      zip_part(file, member.offset + 30 + zip_number(header, 26, 2) + zip_number(header, 28, 2), member.packed_size);
  if ((member.flags & 1) != 0 || (member.method != 0 && member.method != Z_DEFLATED)) {
    throw bad_input("the array is encrypted, or compressed by something other than deflate");
  }
  if (member.size / deflates_best_ratio > packed.size())
    throw bad_input("damaged: {} bytes can't unpack to {}", packed.size(), member.size);
  if (member.method == 0) return std::string(zip_part(packed, 0, size));

  std::string bytes(size, 0);
  z_stream stream{};
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(packed.data()));
  stream.next_out = reinterpret_cast<Bytef*>(bytes.data());
  for (int state = inflateInit2(&stream, -MAX_WBITS); state == Z_OK && stream.total_out < size;) {
    stream.avail_in = std::min<std::size_t>(packed.size() - stream.total_in, UINT32_MAX);
    stream.avail_out = std::min<std::size_t>(size - stream.total_out, UINT32_MAX);
    state = inflate(&stream, Z_NO_FLUSH);
  }
  inflateEnd(&stream);
  if (stream.total_out < size)
    throw bad_input("damaged: the array unpacks to only {} of {} bytes", stream.total_out, member.size);
  return bytes;
}

}  // namespace

StoredTensor parse_npz(std::string_view file, const std::string& key, Wanted wanted) {
  const std::map<std::string, Member> members = read_directory(file);
  if (!members.contains(key)) {
    std::vector<std::string> keys(members.size());
    std::ranges::transform(members, keys.begin(), [](const auto& entry) { return entry.first; });
    throw bad_input("{}", unknown_name("array", key, keys));
  }
  const auto start_of = [&](const Member& member) {
    return unpack(file, member, std::min<std::uint64_t>(member.size, 1 << 16));
  };
  // SciPy's other formats use the same names, and would read as the transpose, or worse.
  if (key == "indptr" && members.contains("format")) {
    std::string format = start_of(members.at("format"));
    std::erase(format, '\0');
    if (!format.ends_with("csr")) throw bad_input("the sparse matrix is not in CSR format; save it after .tocsr()");
  }

  const Member& member = members.at(key);
  StoredTensor stored = parse_npy_start(start_of(member), member.size);
  stored.bytes = {};
  if (member.size > host_memory_bytes() / 2) {
    throw machine_limit("too large for memory: it unpacks to {}", bytes_text(static_cast<double>(member.size)));
  }
  if (wanted == Wanted::shape) return stored;
  stored.unpacked = std::make_shared<std::string>(unpack(file, member, member.size));
  if (crc32_z(0, reinterpret_cast<const Bytef*>(stored.unpacked->data()), member.size) != member.checksum) {
    throw bad_input("damaged: the array's checksum is wrong");
  }
  stored.bytes = std::string_view(*stored.unpacked).substr(member.size - stored.needed_bytes());
  return stored;
}

}  // namespace assay
