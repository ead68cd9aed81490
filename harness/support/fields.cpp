#include "harness/support/fields.hpp"

#include <ranges>

namespace assay::fields {

Failure Mismatch::complaint(Node node) const {
  for (const auto& step : std::views::reverse(path)) {
    const auto* key = std::get_if<std::string>(&step);
    node = key != nullptr ? node.at(*key) : node.elements().at(std::get<std::size_t>(step));
  }
  return node.complaint(text);
}

void require(bool holds, const Json& json, std::string_view kind) {
  if (!holds) throw Mismatch{wrong_kind(json, kind)};
}

double decode_real(const Json& json, Numbers numbers) {
  const auto special = numbers == Numbers::any ? special_number(json) : std::nullopt;
  if (special) return *special;
  require(json.is_number(), json, "a number");
  const auto value = json.get<double>();
  require(numbers != Numbers::non_negative || value >= 0, json, "at least 0");
  return value;
}

std::int64_t decode_integer(const Json& json, Numbers numbers) {
  require(is_integer(json), json, "an integer");
  const auto value = json.get<std::int64_t>();
  require(numbers != Numbers::non_negative || value >= 0, json, "at least 0");
  return value;
}

}  // namespace assay::fields
