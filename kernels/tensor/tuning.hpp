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

/// The longest lines, in units of 1,024, on which radix selection beats a tournament, whose passes use the whole card
/// however few the lines. Rows and columns go up to each of the bounds, and beyond the last. Measured on an H200.
inline constexpr struct RadixSelectLimits {
  static constexpr int any = 1 << 21;
  double lines_per_sm[5] = {0.3, 0.6, 1, 2, 6};
  int k[4] = {64, 256, 512, 1024};
  int wide_lengths[6][5] = {{20, 20, 20, 28, 12},         //
                            {28, 36, 28, 36, 20},         //
                            {36, 44, 44, 44, 58},         //
                            {44, 44, 82, 82, 208},        //
                            {44, 400, 1024, 1024, 1024},  //
                            {any, any, any, any, any}};
  int narrow_lengths[6][5] = {{20, 20, 20, 20, 12},   //
                              {28, 28, 36, 28, 12},   //
                              {28, 28, 28, 44, 12},   //
                              {36, 36, 44, 44, 82},   //
                              {28, 44, 82, 82, 120},  //
                              {20, 36, 82, 82, 120}};
} radix_select_limits;

}  // namespace assay::kernels
