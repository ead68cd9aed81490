#include "harness/device/cubin.hpp"

#include <elf.h>

#include <algorithm>

#include "harness/support/hash.hpp"

namespace assay {
namespace {

std::string_view part_of(std::string_view file, std::size_t offset, std::size_t size) {
  return file.substr(std::min(offset, file.size()), size);
}

/// What lies beyond the file's end reads as zeros.
template <class Header>
Header header_at(std::string_view file, std::size_t offset) {
  Header header{};
  std::ranges::copy(part_of(file, offset, sizeof header), reinterpret_cast<char*>(&header));
  return header;
}

}  // namespace

std::map<std::string, std::uint64_t> code_hashes_in(std::string_view cubin) {
  constexpr std::string_view prefix = ".text.";
  if (!cubin.starts_with(ELFMAG)) return {};
  const auto file = header_at<Elf64_Ehdr>(cubin, 0);
  const auto section = [&](std::size_t index) {
    return header_at<Elf64_Shdr>(cubin, file.e_shoff + index * file.e_shentsize);
  };
  const std::string_view names = part_of(cubin, section(file.e_shstrndx).sh_offset, section(file.e_shstrndx).sh_size);
  std::map<std::string, std::uint64_t> hashes;
  for (std::size_t index = 0; index < file.e_shnum; ++index) {
    const Elf64_Shdr each = section(index);
    std::string_view name = part_of(names, each.sh_name, names.size());
    name = name.substr(0, name.find('\0'));
    if (name.starts_with(prefix))
      hashes[std::string(name.substr(prefix.size()))] = stream_key(0, part_of(cubin, each.sh_offset, each.sh_size));
  }
  return hashes;
}

}  // namespace assay
