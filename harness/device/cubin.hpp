#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace assay {

/// A hash of each kernel's instructions in a cubin, by its mangled name. Line numbers and file names don't count.
std::map<std::string, std::uint64_t> code_hashes_in(std::string_view cubin);

}  // namespace assay
