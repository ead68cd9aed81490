#pragma once

// What each fuzzer feeds its bytes to. A reader may refuse them with a `Failure`; anything else is a finding.

#include <string_view>

namespace assay::fuzz {

void config(std::string_view bytes);
void tensor_file(std::string_view bytes);
void report(std::string_view bytes);

}  // namespace assay::fuzz
