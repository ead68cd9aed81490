#pragma once

#include <array>

namespace assay {

/// A reason for which warps wait, by ncu's name.
struct Stall {
  const char *reason, *words;
};

inline constexpr std::array stalls{Stall{"long_scoreboard", "waits for global memory"},
                                   Stall{"short_scoreboard", "waits for shared memory or special functions"},
                                   Stall{"barrier", "waits at barriers"},
                                   Stall{"membar", "waits at memory fences"},
                                   Stall{"mio_throttle", "a full queue for shared memory"},
                                   Stall{"lg_throttle", "a full queue for global memory"},
                                   Stall{"math_pipe_throttle", "busy arithmetic units"},
                                   Stall{"wait", "instructions that depend on each other"},
                                   Stall{"sleeping", "sleeping warps"},
                                   Stall{"no_instruction", "waits for instructions"},
                                   Stall{"branch_resolving", "waits at branches"}};

}  // namespace assay
