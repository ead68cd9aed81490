#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>

namespace assay {

using ParamValue = std::variant<bool, std::int64_t, double, std::string>;
using Params = std::map<std::string, ParamValue>;

}  // namespace assay
