#pragma once

#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

namespace assay {

using Json = nlohmann::json;

/// Never throws: text that isn't UTF-8, from a plugin's message say, is replaced.
inline std::string json_text(const Json& value, int indent = -1) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

/// JSON has no such numbers, so they are spelt as strings.
inline std::optional<double> special_number(const Json& value) {
  if (!value.is_string()) return std::nullopt;
  if (value == "inf") return INFINITY;
  if (value == "-inf") return -INFINITY;
  if (value == "nan") return NAN;
  return std::nullopt;
}

/// 1e6 and 3.0 count too.
inline bool is_integer(const Json& value) {
  const auto whole = [](double number) { return number == std::trunc(number) && std::abs(number) <= 0x1p53; };
  return value.is_number_integer() || (value.is_number() && whole(value.get<double>()));
}

/// "must be a list, not 3"
inline std::string wrong_kind(const Json& value, std::string_view kind) {
  std::string found = value.is_array() ? "a list" : "an object";
  if (value.is_primitive()) found = json_text(value).substr(0, 60);
  return "must be " + std::string(kind) + ", not " + found;
}

}  // namespace assay
