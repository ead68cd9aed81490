#pragma once

namespace assay::kernels {

/// The longest lines, in units of 1,024, on which radix selection beats a tournament, whose passes use the whole card
/// however few the lines. Rows and columns go up to each of the bounds, and beyond the last. Measured on an H200.
inline constexpr struct RadixSelectLimits {
  static constexpr int any = 1 << 21;
  double max_gb_s_per_sm = 30;  ///< Between an H100's and an H200's. Above it, queues lead for small k
  double lines_per_sm[6] = {0.3, 0.6, 1, 1.75, 2, 6};
  int k[4] = {64, 256, 512, 1024};
  int wide_lengths[7][5] = {{20, 20, 20, 28, 12},      //
                            {28, 36, 28, 36, 20},      //
                            {36, 44, 44, 44, 58},      //
                            {44, 44, 82, 82, 320},     //
                            {44, 82, 82, 320, 400},    //
                            {44, 136, 224, 320, 274},  //
                            {any, any, any, any, any}};
  int narrow_lengths[7][5] = {{20, 20, 20, 20, 12},   //
                              {28, 28, 36, 28, 12},   //
                              {28, 28, 28, 44, 12},   //
                              {36, 36, 44, 58, 82},   //
                              {36, 36, 44, 82, 136},  //
                              {28, 44, 82, 82, 120},  //
                              {20, 36, 82, 82, 120}};
} radix_select_limits;

/// The lengths, in the same units and layout, between which a cluster beats both. Measured on an H200.
inline constexpr struct ClusterSelectLimits {
  struct Lengths {
    int above, up_to;
  };
  double lines_per_sm[5] = {0.055, 0.09, 0.17, 0.3, 0.5};
  int k[8] = {12, 80, 180, 360, 720, 1450, 2500, 3500};
  Lengths lengths[6][9] = {
      {{14, 27}, {10, 136}, {10, 274}, {10, 338}, {14, 756}, {5, 756}, {2, 1200}, {2, 1200}, {3, 1200}},
      {{14, 27}, {10, 82}, {10, 224}, {10, 224}, {14, 274}, {5, 478}, {2, 756}, {2, 1200}, {3, 1200}},
      {{14, 36}, {10, 44}, {10, 44}, {14, 82}, {14, 136}, {5, 274}, {3, 478}, {3, 756}, {3, 1200}},
      {{19, 27}, {14, 44}, {14, 44}, {14, 58}, {14, 82}, {10, 170}, {3, 224}, {7, 274}, {10, 478}},
      {{}, {19, 36}, {19, 44}, {14, 44}, {19, 58}, {19, 82}, {14, 136}, {14, 170}, {14, 274}},
      {{}, {}, {}, {}, {}, {}, {}, {19, 58}, {44, 82}}};
} cluster_select_limits;

}  // namespace assay::kernels
