#pragma once

#include <cstdint>
#include <string>

namespace assay {

/// A JSON value that a record carries as text, without interpreting it.
struct Verbatim {
  std::string text;

  [[nodiscard]] bool empty() const { return text.empty(); }
};

/// What a record needs, beyond its fields, to be written again as it was read.
struct Leftovers {
  Verbatim unknown;          ///< An object of the keys that this version doesn't know
  std::uint64_t absent = 0;  ///< A bit for each field that the file lacked
};

}  // namespace assay
