#pragma once

namespace assay {

inline constexpr double default_threshold = 0.05;
inline constexpr int least_gate_processes = 5;
inline constexpr int default_most_gate_processes = 30;

}  // namespace assay
