#pragma once

// Converts structs to and from JSON, given one list of fields for each. A struct takes part by specialising `layout`.

#include <fmt/format.h>

#include <cmath>
#include <optional>
#include <tuple>
#include <variant>

#include "harness/support/document.hpp"
#include "harness/support/names.hpp"
#include "harness/support/text.hpp"
#include "harness/support/verbatim.hpp"

namespace assay::fields {

enum class Presence {
  required,
  usual,   ///< Always written, unless the file that the record came from lacked it
  if_set,  ///< Written when it differs from its default
};

/// Which numbers a field may hold. JSON has no infinities or NaN, so those go as strings.
enum class Numbers { finite, non_negative, any };

template <class Record, class Value>
struct Field {
  const char* key;
  Value Record::*member;
  Presence presence;
  Numbers numbers;
};

template <class Record, class Value>
constexpr auto required(const char* key, Value Record::*member, Numbers numbers = Numbers::finite) {
  return Field<Record, Value>{key, member, Presence::required, numbers};
}

template <class Record, class Value>
constexpr auto usual(const char* key, Value Record::*member, Numbers numbers = Numbers::finite) {
  return Field<Record, Value>{key, member, Presence::usual, numbers};
}

template <class Record, class Value>
constexpr auto if_set(const char* key, Value Record::*member, Numbers numbers = Numbers::finite) {
  return Field<Record, Value>{key, member, Presence::if_set, numbers};
}

/// A tuple of fields.
template <class Record>
inline constexpr std::nullptr_t layout = nullptr;

template <class Value>
concept Record = !std::is_null_pointer_v<std::remove_cv_t<decltype(layout<Value>)>>;

/// A value of the wrong kind, and the keys and indices that lead to it, innermost first.
struct Mismatch {
  std::string text;
  std::vector<std::variant<std::string, std::size_t>> path;

  /// Names the file, line and column, given the node that was being decoded.
  [[nodiscard]] Failure complaint(Node node) const;
};

void require(bool holds, const Json& json, std::string_view kind);
double decode_real(const Json& json, Numbers numbers);
std::int64_t decode_integer(const Json& json, Numbers numbers);

template <class Value, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_a<Template<Arguments...>, Template> = true;

template <class Value>
Json encode(const Value& value);
template <class Value>
void decode(const Json& json, Value& value, Numbers numbers = Numbers::finite);

template <class Value>
bool is_default(const Value& value, const Value& initial) {
  if constexpr (is_a<Value, std::optional> || is_a<Value, std::shared_ptr>) {
    return !value;
  } else if constexpr (requires { value.empty(); }) {
    return value.empty();
  } else if constexpr (Record<Value>) {
    return false;
  } else {
    return value == initial;
  }
}

template <class Value>
Json encode_record(const Value& record) {
  static const Value initial{};
  Leftovers none;
  const Leftovers* leftovers = &none;
  if constexpr (requires { record.leftovers; }) leftovers = &record.leftovers;
  Json json = leftovers->unknown.empty() ? Json::object() : Json::parse(leftovers->unknown.text);
  std::uint64_t bit = 1;
  const auto put = [&](const auto& field) {
    const bool omissible = field.presence == Presence::if_set || (leftovers->absent & bit) != 0;
    bit <<= 1;
    if (!omissible || !is_default(record.*field.member, initial.*field.member))
      json[field.key] = encode(record.*field.member);
  };
  std::apply([&](const auto&... field) { (put(field), ...); }, layout<Value>);
  return json;
}

template <class Value>
Json encode(const Value& value) {
  if constexpr (Record<Value>) {
    return encode_record(value);
  } else if constexpr (Named<Value>) {
    return name_of(value);
  } else if constexpr (std::is_same_v<Value, Verbatim>) {
    return Json::parse(value.text);
  } else if constexpr (std::is_same_v<Value, double>) {
    return std::isfinite(value) ? Json(value) : Json(fmt::format("{}", std::isnan(value) ? NAN : value));
  } else if constexpr (is_a<Value, std::optional> || is_a<Value, std::shared_ptr>) {
    return value ? encode(*value) : Json();
  } else if constexpr (is_a<Value, std::variant>) {
    return std::visit([](const auto& held) { return Json(held); }, value);
  } else if constexpr (is_a<Value, std::vector>) {
    Json list = Json::array();
    for (const auto& element : value) list.push_back(encode(element));
    return list;
  } else if constexpr (is_a<Value, std::map>) {
    Json object = Json::object();
    for (const auto& [key, member] : value) object[key] = encode(member);
    return object;
  } else {
    return value;
  }
}

template <class Step, class Value>
void decode_at(const Step& step, const Json& json, Value& value, Numbers numbers) {
  try {
    decode(json, value, numbers);
  } catch (Mismatch& mismatch) {
    mismatch.path.emplace_back(step);
    throw;
  }
}

template <class Value>
void decode_record(const Json& json, Value& record) {
  require(json.is_object(), json, "an object");
  Leftovers leftovers;
  std::size_t found_count = 0;
  std::uint64_t bit = 1;
  const auto take = [&](const auto& field) {
    if (const auto found = json.find(std::string_view(field.key)); found != json.end()) {
      decode_at(field.key, *found, record.*field.member, field.numbers);
      ++found_count;
    } else if (field.presence == Presence::required) {
      throw Mismatch{fmt::format("the key \"{}\" is missing", field.key)};
    } else {
      leftovers.absent |= bit;
    }
    bit <<= 1;
  };
  std::apply([&](const auto&... field) { (take(field), ...); }, layout<Value>);
  if constexpr (requires { record.leftovers; }) {
    if (found_count < json.size()) {
      Json unknown = json;
      std::apply([&](const auto&... field) { (unknown.erase(field.key), ...); }, layout<Value>);
      leftovers.unknown.text = json_text(unknown);
    }
    record.leftovers = std::move(leftovers);
  }
}

template <Named Enum>
Enum decode_name(const Json& json) {
  require(json.is_string(), json, "a string");
  const auto& text = json.get_ref<const std::string&>();
  const auto names = names_of(Enum{});
  const auto found = std::ranges::find(names, text);
  if (found == names.end()) throw Mismatch{unknown_name("value", text, {names.begin(), names.end()})};
  return static_cast<Enum>(found - names.begin());
}

template <class Scalar>
Scalar decode_scalar(const Json& json) {
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_integer()) return json.get<std::int64_t>();
  if (json.is_number()) return json.get<double>();
  require(json.is_string(), json, "a number, a string, true or false");
  return json.get<std::string>();
}

template <class Value>
void decode_collection(const Json& json, Value& value, Numbers numbers) {
  if constexpr (is_a<Value, std::vector>) {
    require(json.is_array(), json, "a list");
    value.resize(json.size());
    for (std::size_t index = 0; index < value.size(); ++index) decode_at(index, json[index], value[index], numbers);
  } else {
    require(json.is_object(), json, "an object");
    for (const auto& [key, member] : json.get_ref<const Json::object_t&>()) decode_at(key, member, value[key], numbers);
  }
}

template <class Value>
void decode(const Json& json, Value& value, Numbers numbers) {
  if constexpr (Record<Value>) {
    decode_record(json, value);
  } else if constexpr (Named<Value>) {
    value = decode_name<Value>(json);
  } else if constexpr (std::is_same_v<Value, Verbatim>) {
    value.text = json_text(json);
  } else if constexpr (std::is_same_v<Value, double>) {
    value = decode_real(json, numbers);
  } else if constexpr (std::is_same_v<Value, bool>) {
    require(json.is_boolean(), json, "true or false");
    value = json.get<bool>();
  } else if constexpr (std::is_integral_v<Value> || std::is_enum_v<Value>) {
    value = static_cast<Value>(decode_integer(json, std::is_unsigned_v<Value> ? Numbers::non_negative : numbers));
  } else if constexpr (std::is_same_v<Value, std::string>) {
    require(json.is_string(), json, "a string");
    value = json.get_ref<const std::string&>();
  } else if constexpr (is_a<Value, std::optional>) {
    decode(json, value.emplace(), numbers);
  } else if constexpr (is_a<Value, std::shared_ptr>) {
    const auto made = std::make_shared<std::remove_const_t<typename Value::element_type>>();
    decode(json, *made, numbers);
    value = made;
  } else if constexpr (is_a<Value, std::variant>) {
    value = decode_scalar<Value>(json);
  } else {
    decode_collection(json, value, numbers);
  }
}

template <class Value>
Value decoded(const Json& json) {
  Value value{};
  decode(json, value);
  return value;
}

}  // namespace assay::fields
