#pragma once

namespace assay {

inline constexpr double default_threshold = 0.05;
inline constexpr double default_history_threshold = 0.01;
inline constexpr int min_gate_processes = 5;
inline constexpr int default_max_gate_processes = 30;

}  // namespace assay
