#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace assay {

using Json = nlohmann::json;

/// Never throws: text that isn't UTF-8, from a plugin's message say, is replaced.
inline std::string json_text(const Json& value, int indent = -1) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace assay
