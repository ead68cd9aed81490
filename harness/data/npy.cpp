// NumPy's .npy format, versions 1 to 3: a magic string, a Python dictionary as text, then the elements.

#include <charconv>

#include <algorithm>
#include "harness/data/stored_tensor.hpp"
#include "harness/support/failure.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

std::string_view without_leading(std::string_view text, std::string_view skipped) {
  return text.substr(std::min(text.find_first_not_of(skipped), text.size()));
}

/// The header from this key's value on.
std::string_view value_of(std::string_view header, std::string_view key) {
  const std::size_t found = header.find(key);
  if (found == std::string_view::npos) throw bad_input("the .npy header lacks '{}'", key);
  return without_leading(header.substr(found + key.size()), "'\": ");
}

void parse_type(std::string_view text, StoredTensor& stored) {
  text = text.substr(0, std::min<std::size_t>(text.find_first_of("'\""), 20));
  const std::string_view code = without_leading(text, "<>|=");
  const auto found = std::ranges::find(element_types(), code, &ElementType::npy_code);
  if (found == element_types().end() || code.empty())
    throw bad_input("the element type '{}' isn't supported; save floats or integers", text);
  stored.type = &*found;
  stored.big_endian = text.starts_with('>');
}

Shape parse_tuple(std::string_view text) {
  constexpr std::size_t max_axes = 64;
  Shape shape;
  if (!text.starts_with('(')) throw bad_input("the .npy header's shape is not a tuple");
  for (text = without_leading(text.substr(1), " "); !text.starts_with(')'); text = without_leading(text, "L, ")) {
    std::int64_t size = 0;
    const auto parsed = std::from_chars(text.data(), text.data() + text.size(), size);
    if (parsed.ec != std::errc() || size < 0 || shape.size() == max_axes) {
      throw bad_input("the .npy header's shape is not a tuple of up to {} sizes", max_axes);
    }
    shape.push_back(size);
    text.remove_prefix(parsed.ptr - text.data());
  }
  return shape;
}

}  // namespace

StoredTensor parse_npy_start(std::string_view start, std::size_t file_bytes) {
  const auto truncated = [&] { return bad_input("truncated: the file ends in its header, at byte {}", start.size()); };
  if (!start.starts_with(magic) && !magic.starts_with(start))
    throw bad_input("not a .npy file: it lacks NumPy's magic");
  if (start.size() < magic.size() + 6) throw truncated();
  const int version = static_cast<unsigned char>(start[magic.size()]);
  if (version < 1 || version > 3) throw bad_input(".npy format version {} isn't supported", version);
  const std::size_t length_bytes = version == 1 ? 2 : 4;
  const std::size_t header_start = magic.size() + 2 + length_bytes;
  std::size_t header_bytes = 0;
  std::memcpy(&header_bytes, start.data() + magic.size() + 2, length_bytes);
  if (start.size() - header_start < header_bytes) throw truncated();
  const std::string_view header = start.substr(header_start, header_bytes);

  StoredTensor stored;
  parse_type(value_of(header, "descr"), stored);
  const std::string_view order = value_of(header, "fortran_order");
  stored.fortran_order = order.starts_with("True");
  if (!stored.fortran_order && !order.starts_with("False")) throw bad_input("fortran_order is neither True nor False");
  stored.shape = parse_tuple(value_of(header, "shape"));
  stored.bytes = start.substr(header_start + header_bytes);
  const std::size_t data_bytes = file_bytes - header_start - header_bytes;
  if (data_bytes != stored.needed_bytes()) {
    throw bad_input("{}: shape {} needs {} bytes of data, but the file has {}",
                    data_bytes < stored.needed_bytes() ? "truncated" : "too long", shape_phrase(stored.shape),
                    stored.needed_bytes(), data_bytes);
  }
  return stored;
}

std::string npy_header(DType type, const Shape& shape) {
  constexpr std::size_t alignment = 64;
  std::string sizes;
  for (const std::int64_t size : shape) sizes += fmt::format("{},", size);
  std::string text =
      fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({})}}", type_of(type).npy_code, sizes);
  text.append(alignment - 1 - (magic.size() + 4 + text.size()) % alignment, ' ') += '\n';
  return std::string(magic) + '\1' + '\0' + static_cast<char>(text.size() % 256) +
         static_cast<char>(text.size() / 256) + text;
}

}  // namespace assay
