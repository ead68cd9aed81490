#pragma once

// A segment layer's rows in the order of their first columns, which lets rows of one class share its weights.

#include "assay/kernels/segments.hpp"
#include "kernels/tensor/pair_sort.cuh"

namespace assay::kernels {

inline constexpr int tile_rows = 16;
inline constexpr int stripe_columns = 64;

struct alignas(16) SortedRow {
  int row, first, count;
};

/// Sorted rows, from `begin` up to `end`.
struct alignas(8) RowRange {
  int begin, end;
};

struct RowGroups {
  SortedRow* rows;
  RowRange* tiles;  ///< Up to `tile_rows` with one first column, in no fixed order
  int* tile_count;
  RowRange* stripes;  ///< For every `stripe_columns` outputs, the rows that could reach them
  float* chunk_sums;  ///< For `queue_segment_weights`
};

class RowGrouper {
 public:
  RowGrouper(const SegmentLayer& layer, Arena& arena);
  RowGroups queue(Launcher& launcher) const;

 private:
  SegmentLayer layer_;
  PairSort sorter_;
  RowGroups groups_;
};

/// y = x weight + bias
void queue_segment_outputs(Launcher& launcher, const SegmentLinearArgs& args, const RowGroups& groups);

/// d_x = d_y weight^T
void queue_segment_input_gradient(Launcher& launcher, const SegmentLinearArgs& args, const RowGroups& groups);

std::int64_t chunk_sum_count(const SegmentLayer& layer);

/// Sums x^T grad and grad by column. An update applies them where any row reaches; otherwise they are written, with
/// zeros elsewhere. The weight or the bias may be null.
void queue_segment_weights(Launcher& launcher, const SegmentUpdateArgs& args, bool updates, const RowGroups& groups);

}  // namespace assay::kernels
