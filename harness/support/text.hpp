#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "assay/tensor.hpp"
#include "harness/support/names.hpp"

namespace assay {

std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");

/// `unknown <what> "<name>"`, then the nearest valid name, or all of them when none is near.
std::string unknown_name(std::string_view what, std::string_view name, const std::vector<std::string>& valid);

/// A traceback ends with its cause.
std::string last_line(std::string_view text);

std::string bytes_text(double bytes);
std::string duration_text(double nanoseconds);
std::string percent_text(double share);
/// To two digits, however small it is: "1.2%", "0.034%" or "5.6e-07".
std::string ratio_text(double share);

/// "[2,3]", or "a scalar".
std::string shape_phrase(const Shape& shape);

/// "name[1,2]" for a flat index.
std::string element_text(std::string_view name, const Shape& shape, std::int64_t index);

/// One word of a shell command, whatever it holds.
std::string shell_word(std::string_view text);

/// Safe as a file's name anywhere, and still distinct for distinct ids.
std::string file_name_for(const std::string& id);

/// With control characters other than newlines replaced, so that a user's text can't steer a terminal.
std::string printable(std::string_view text);

template <class Items>
std::vector<std::string> names_in(const Items& items) {
  std::vector<std::string> names;
  for (const auto& item : items) {
    if constexpr (requires { item.name; }) {
      names.emplace_back(item.name);
    } else if constexpr (requires { item->name; }) {
      names.emplace_back(item->name);
    } else {
      names.emplace_back(name_of(item));
    }
  }
  return names;
}

}  // namespace assay
