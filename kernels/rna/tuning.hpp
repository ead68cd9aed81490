#pragma once

namespace assay::kernels::rna {

/// Measured on an H100 SXM.
inline constexpr struct Tuning {
  int max_gathered_positions = 128;  ///< Up to which a walk gathers its own arcs, however small the batch
  int min_long_row_packs = 128;      ///< From which a row of logits gets a warp of its own
  int large_tile_bytes = 32768;      ///< Of a gradient that a block writes
  int small_tile_bytes = 8192;
  int max_large_tiles_per_sm = 8;
  int loads_in_flight = 4;
} tuning;

}  // namespace assay::kernels::rna
