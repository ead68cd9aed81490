#pragma once

namespace assay::kernels {

/// Lengths are those of a line. Measured on an H100 SXM.
inline constexpr struct RankingTuning {
  int max_counted_length = 80;
  int max_counted_length_for_small_k = 48;
  int min_queue_length_per_k = 8;
  int queue_length_limit = 16384;  ///< For contiguous lines and k above 32
  int min_radix_select_length = 2048;
  int max_merged_length = 1 << 21;  ///< Beyond it, CUB sorts faster
} ranking_tuning;

/// Measured on an H100 SXM.
inline constexpr struct ReductionTuning {
  int blocks_wanted = 8192;
  int min_block_elements = 16384;
  int threads_wanted = 1 << 17;
  int loads_per_thread = 8;
  int loads_in_flight = 4;
} reduction_tuning;

}  // namespace assay::kernels
