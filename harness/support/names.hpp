#pragma once

// The names by which files and messages know the values of an enum.

#include <string_view>

namespace assay {

/// An enum that declares `names_of(Enum)` beside itself, in the order of its values.
template <class Enum>
concept Named = requires(Enum value) {
  names_of(value);
};

template <Named Enum>
std::string_view name_of(Enum value) {
  return names_of(value).at(static_cast<std::size_t>(value));
}

}  // namespace assay
