#pragma once

#include <cstddef>

// The system call behind a device-side `assert`, from the PTX Writer's Guide to Interoperability.
extern "C" __device__ void __assertfail(const char* message, const char* file, unsigned line, const char* function,
                                        std::size_t character_bytes);

namespace assay::kernels {

/// As a failed `assert` does, also under NDEBUG. Without a synchronisation, it is the only way to refuse bad data.
__device__ inline void fail_assertion(const char* expectation, const char* call) {
  __assertfail(expectation, "assay", 0, call, sizeof(char));
}

}  // namespace assay::kernels
