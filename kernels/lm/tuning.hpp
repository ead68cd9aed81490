#pragma once

namespace assay::kernels {

/// Measured on an H100 SXM.
inline constexpr struct LayerTuning {
  int softmax_packs_per_thread = 8;  ///< Of 16 bytes, in registers
  int softmax_block_threads = 256;
  int softmax_few_packs_per_sm = 4096;
  int softmax_max_polls = 64;  ///< For a row's other pieces, of about half a microsecond each
  int embedding_prefetch_bytes = 2 << 20;
  int embedding_rows_in_flight = 4;
} layer_tuning;

}  // namespace assay::kernels
