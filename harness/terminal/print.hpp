#pragma once

#include <string>

namespace assay {

/// To standard output. Unlike `fmt::print`, doesn't throw if the reader of a pipe has gone.
void print_line(const std::string& line);

/// Indented below a row. The text may be a user's.
std::string as_note(const std::string& text);
inline void print_note(const std::string& text) { print_line(as_note(text)); }

/// For a command whose product is its lines. Throws unless all of them were written.
void require_lines_written();

/// To standard error.
void print_error(const std::string& text);
inline void print_warning(const std::string& text) { print_error("warning: " + text); }

enum class Paint { bold = 1, red = 31, green = 32, yellow = 33 };

/// Unchanged unless the output is a terminal and NO_COLOR is unset.
std::string painted(const std::string& text, Paint paint);

}  // namespace assay
