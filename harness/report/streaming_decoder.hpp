#pragma once

#include "harness/report/report.hpp"

namespace assay {

/// Decodes each case and experiment as soon as it is parsed, since their JSON takes ten times the memory of the text.
/// Gives nothing at any fault.
std::optional<Report> decode_streaming(std::string_view text);

}  // namespace assay
