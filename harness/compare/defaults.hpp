#pragma once

namespace assay {

inline constexpr double default_threshold = 0.05;
inline constexpr int least_gate_processes = 3;
inline constexpr int default_most_gate_processes = 20;

}  // namespace assay
