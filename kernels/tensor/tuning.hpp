#pragma once

namespace assay::kernels {

/// Measured on an H100 SXM.
inline constexpr struct ReductionTuning {
  int blocks_wanted = 8192;
  int min_block_elements = 16384;
  int threads_wanted = 1 << 17;
  int loads_per_thread = 8;
  int loads_in_flight = 4;
} reduction_tuning;

}  // namespace assay::kernels
