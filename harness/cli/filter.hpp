#pragma once

#include <functional>
#include <string>

namespace assay {

/// Tells whether a regular expression is found in an id. Throws for a pattern that is invalid, and later for one that
/// backtracks too much.
std::function<bool(const std::string& id)> id_filter(const std::string& pattern);

}  // namespace assay
