#include "harness/support/json_text.hpp"

#include <iconv.h>

#include <algorithm>
#include <memory>

#include "harness/support/failure.hpp"

namespace assay {
namespace {

std::string from_utf16(const std::string& name, std::string bytes) {
  std::string text(bytes.size() * 3 / 2, 0);
  char* source = bytes.data();
  char* target = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  const std::shared_ptr<void> converter(iconv_open("UTF-8", "UTF-16"), iconv_close);
  iconv(converter.get(), &source, &unread, &target, &room);
  if (unread > 0) throw bad_input("{}: neither UTF-8 nor UTF-16 text", name);
  text.resize(text.size() - room);
  return text;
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
  const bool has_utf16_mark = bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
  std::string text = has_utf16_mark ? from_utf16(name, std::move(bytes)) : std::move(bytes);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  // The parser takes a NUL for the end of the text, and would drop what follows.
  if (text.find('\0') != std::string::npos)
    throw bad_input("{}: not text: it holds a NUL byte; save it as UTF-8", name);
  blank_trailing_commas(text);
  return text;
}

}  // namespace assay
