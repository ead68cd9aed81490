#include "harness/terminal/print.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "harness/support/failure.hpp"
#include "harness/support/text.hpp"

namespace assay {

void print_line(const std::string& line) {
  std::fputs((line.substr(0, line.find_last_not_of(' ') + 1) + '\n').c_str(), stdout);
  std::fflush(stdout);
}

void require_lines_written() {
  if (std::ferror(stdout) != 0) throw machine_limit("can't write to standard output");
}

std::string as_note(const std::string& text) {
  std::string indented = "      ";
  for (const char c : printable(text)) indented += c == '\n' ? "\n        " : std::string(1, c);
  return indented;
}

void print_error(const std::string& text) { std::fprintf(stderr, "assay: %s\n", printable(text).c_str()); }

std::string painted(const std::string& text, Paint paint) {
  const char* no_colour = std::getenv("NO_COLOR");
  if (isatty(STDOUT_FILENO) == 0 || (no_colour != nullptr && *no_colour != 0)) return text;
  return fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(paint), text);
}

}  // namespace assay
