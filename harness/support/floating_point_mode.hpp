#pragma once

#include <cfenv>

namespace assay {

/// A plugin may switch on flush-to-zero, as one linked with -ffast-math does when it loads. The harness would then
/// flush the very numbers that it is to compare.
inline void reset_floating_point_mode() { std::fesetenv(FE_DFL_ENV); }

/// Also in the threads that the harness shares with a variant on the CPU.
inline void reset_floating_point_mode_in_all_threads() {
#pragma omp parallel
  reset_floating_point_mode();
}

}  // namespace assay
