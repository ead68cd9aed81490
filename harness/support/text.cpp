#include "harness/support/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <numeric>

namespace assay {
namespace {

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const unsigned char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= to.size(); ++j) {
      const bool same = std::tolower(letter) == std::tolower(static_cast<unsigned char>(to[j - 1]));
      const std::size_t replaced = diagonal + (same ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

template <std::size_t count>
std::string scaled(double value, double step, const std::array<const char*, count>& units) {
  std::size_t unit = 0;
  for (; unit + 1 < count && value >= 999.5; ++unit) value /= step;
  const int decimals = value < 9.995 ? 2 : static_cast<int>(value < 99.95);
  return fmt::format("{:.{}f} {}", value, unit == 0 ? 0 : decimals, units[unit]);
}

}  // namespace

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string unknown_name(std::string_view what, std::string_view name, const std::vector<std::string>& valid) {
  constexpr std::size_t longest_shown = 400;
  constexpr std::size_t max_listed = 16;
  name = name.substr(0, longest_shown);
  const std::string opening = fmt::format("unknown {} \"{}\"", what, name);
  if (valid.empty()) return opening + "; there are none";
  const auto distance = [name](const std::string& candidate) { return edit_distance(name, candidate); };
  const std::string& nearest = *std::ranges::min_element(valid, {}, distance);
  if (2 * distance(nearest) <= std::max(name.size(), nearest.size()) || valid.size() > max_listed) {
    return fmt::format("{}; did you mean \"{}\"?", opening, nearest);
  }
  return fmt::format("{}; the choices are {}", opening, join(valid));
}

std::string last_line(std::string_view text) {
  text = text.substr(0, text.find_last_not_of('\n') + 1);
  return std::string(text.substr(text.rfind('\n') + 1));
}

std::string bytes_text(double bytes) {
  return scaled(bytes, 1024, std::array{"bytes", "KiB", "MiB", "GiB", "TiB", "PiB"});
}

std::string duration_text(double nanoseconds) { return scaled(nanoseconds, 1000, std::array{"ns", "us", "ms", "s"}); }

std::string ratio_text(double share) {
  if (share > 0 && share < 1e-4) return fmt::format("{:.1e}", share);
  return share < 0.0995 ? fmt::format("{:.2g}%", 100 * share) : percent_text(share);
}

std::string percent_text(double share) {
  if (share > 99.99) return ">9999%";
  return fmt::format("{:.{}f}%", 100 * share, share < 0.0995 ? 1 : 0);
}

std::string file_name_for(const std::string& id) {
  std::string name = id.substr(0, 160);
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '=' && c != '-'; }, '_');
  return fmt::format("{}-{:08x}", name, std::hash<std::string>()(id) >> 32);
}

std::string shape_phrase(const Shape& shape) {
  return shape.empty() ? "a scalar" : fmt::format("[{}]", fmt::join(shape, ","));
}

std::string element_text(std::string_view name, const Shape& shape, std::int64_t index) {
  Shape position(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const std::int64_t size = std::max<std::int64_t>(shape[axis], 1);
    position[axis] = index % size;
    index /= size;
  }
  return std::string(name) + (shape.empty() ? "" : shape_phrase(position));
}

std::string shell_word(std::string_view text) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_-.,/:=%+@").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, plain)) return std::string(text);
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

std::string printable(std::string_view text) {
  std::string safe(text);
  std::ranges::replace_if(
      safe, [](unsigned char c) { return c != '\n' && std::iscntrl(c) != 0; }, '?');
  return safe;
}

}  // namespace assay
