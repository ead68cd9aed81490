#pragma once

namespace assay::kernels::minhash {

/// Measured on an H100 SXM.
inline constexpr struct Tuning {
  int span_entries = 1024;          ///< Of a long row, for one warp
  float table_limit_margin = 3.3F;  ///< The first limit fails one piece in exp(margin)
  float seeded_limit_margin = 4.5F;
  int table_loads_in_flight = 4;
  int merge_loads_in_flight = 16;
} tuning;

}  // namespace assay::kernels::minhash
