#pragma once

namespace assay::kernels::binary {

/// Measured on an H100 SXM.
inline constexpr struct Tuning {
  int max_thin_rows = 64;           ///< Up to this many rows of `a`, the mma path reads `b` from memory once
  int max_small_results = 1 << 18;  ///< Up to this many, the mma path's small tiles beat a survey and wgmma
  int small_k = 1024;               ///< With a k of at most this, four times as many do
  int pipeline_stages = 3;
  int band_clusters = 8;           ///< Down a band of tiles, whose operands stay in L2
  int store_cycles_per_row = 80;   ///< Measured on an H200
  int store_cycles_per_step = 15;  ///< Added for each step along k
  int survey_loads_in_flight = 8;
  int max_steps_without_survey = 2;  ///< Counting ones is a third slower than multiplying, so longer tiles wait for it
} tuning;

}  // namespace assay::kernels::binary
