#pragma once

#include <fmt/format.h>

#include <map>
#include <string>

#include "harness/core/philox.hpp"

namespace assay {

/// The key of the stream that a name draws from. It also serves as a hash of any text.
inline std::uint64_t stream_key(std::uint64_t seed, std::string_view name) {
  std::uint64_t key = scramble(seed);
  for (const unsigned char letter : name) key = combine_keys(key, letter);
  return key;
}

inline std::string hash_text(std::uint64_t hash) { return fmt::format("{:016x}", hash); }

/// Tensors' hashes by their names. Those of a config's expected values are under "expect.NAME".
using Hashes = std::map<std::string, std::string>;

}  // namespace assay
