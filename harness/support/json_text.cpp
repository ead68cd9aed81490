#include "harness/support/json_text.hpp"

#include <algorithm>
#include <cstring>

#include "harness/support/failure.hpp"
#include "harness/support/files.hpp"

namespace assay {
namespace {

std::string as_utf8(const std::string& name, std::string bytes) {
  const bool big_endian = bytes.starts_with("\xFE\xFF") || (bytes.size() >= 2 && bytes[0] == 0);
  const bool little_endian = bytes.starts_with("\xFF\xFE") || (bytes.size() >= 2 && bytes[1] == 0);
  if (!big_endian && !little_endian) return bytes;
  std::u16string units(bytes.size() / 2, 0);
  std::memcpy(units.data(), bytes.data(), 2 * units.size());
  if (big_endian) std::ranges::transform(units, units.begin(), [](char16_t unit) { return __builtin_bswap16(unit); });
  try {
    if (bytes.size() % 2 == 0) return Path(units).string();
  } catch (const std::filesystem::filesystem_error&) {
    // Reported below.
  }
  throw bad_input("{}: neither UTF-8 nor UTF-16 text", name);
}

/// Where the string or comment that starts at `start` ends, or `start` itself if none does.
std::size_t end_of_token(std::string_view text, std::size_t start) {
  if (text[start] == '"') {
    std::size_t end = start + 1;
    while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
    return end;
  }
  if (text[start] != '/') return start;
  if (text.substr(start, 2) == "//") return std::min(text.find_first_of("\r\n", start), text.size());
  return text.substr(start, 2) == "/*" ? std::min(text.find("*/", start + 2), text.size()) + 1 : start;
}

void blank_trailing_commas(std::string& text) {
  char previous = ',';
  char* comma_after_value = nullptr;
  for (std::size_t at = 0; at < text.size(); at = end_of_token(text, at) + 1) {
    const char letter = text[at];
    if (letter <= ' ' || letter == '/') continue;
    if (comma_after_value != nullptr && (letter == ']' || letter == '}')) *comma_after_value = ' ';
    comma_after_value = letter == ',' && previous != ',' && previous != '[' && previous != '{' ? &text[at] : nullptr;
    previous = letter;
  }
}

}  // namespace

std::string parsable_text(const std::string& name, std::string bytes) {
  std::string text = as_utf8(name, std::move(bytes));
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  // The parser takes a NUL for the end of the text, and would drop what follows.
  if (text.find('\0') != std::string::npos) throw bad_input("{}: not text: it holds a NUL byte", name);
  blank_trailing_commas(text);
  return text;
}

}  // namespace assay
