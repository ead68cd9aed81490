#include <cstdint>

#include "harness/support/failure.hpp"
#include "tests/fuzz/readers.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    assay::fuzz::READER({reinterpret_cast<const char*>(data), size});
  } catch (const assay::Failure&) {
    // A refusal is a right answer.
  }
  return 0;
}
