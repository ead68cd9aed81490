#pragma once

#include <string>

namespace assay {

/// JSON as editors and people write it, made ready for the parser: a byte-order mark says whether it is UTF-16,
/// and a comma that ends a list or an object becomes a space. `name` is for messages.
std::string parsable_text(const std::string& name, std::string bytes);

}  // namespace assay
