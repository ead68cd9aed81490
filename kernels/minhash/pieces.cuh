#pragma once

// How the tuned kernels divide a matrix, and how a warp hashes one piece of it.
//
// A warp takes one group of samples, and a whole row if that is short. Long rows are cut wherever the entries' index is
// a multiple of `span`, which needs no sorting: each span holds parts of at most two, at its first and its last entry.

#include "kernels/minhash/leaders.cuh"
#include "kernels/minhash/tuning.hpp"

namespace assay::kernels::minhash {

inline constexpr int span = tuning.span_entries;

/// Samples in groups of equal width, a multiple of 8.
struct Groups {
  int count, width;

  __host__ __device__ Groups(int samples, int max_width)
      : count(ceil_div(samples, max_width)), width(count == 0 ? 0 : ceil_div(ceil_div(samples, count), 8) * 8) {}
};

struct Piece {
  Range range;
  int group;
  int first_sample;
  int samples;
};

/// The whole warp calls this, and searches 32 ways.
__device__ inline std::int64_t row_holding(const Matrix& matrix, std::int64_t index) {
  std::int64_t first = 0;
  for (std::int64_t count = matrix.rows; count > 1;) {
    const std::int64_t step = ceil_div(count, warp_lanes);
    const std::int64_t offset = threadIdx.x % warp_lanes * step;
    const unsigned reached = __ballot_sync(whole_warp, offset < count && matrix.row_ptr[first + offset] <= index);
    const std::int64_t skipped = (31 - __clz(reached | 1)) * step;
    first += skipped;
    count = min(step, count - skipped);
  }
  return first;
}

/// With the tables' true distributions, a sample's least `a` is exponential, at a rate of the piece's total weight. So
/// a limit a little above that nearly always finds every sample a pick, and lets a search skip most of the tables.
/// Where it doesn't, a higher limit follows, and at last none: the result never depends on the guess.
template <class Search>
__device__ void hash_piece(const Matrix& matrix, const Piece& piece, const Search& search, Leaders& leaders) {
  constexpr float margin = Search::first_limit_margin;
  float total = 0;
#pragma unroll 4
  for (std::int64_t i = piece.range.begin + threadIdx.x; i < piece.range.end; i += warp_lanes)
    total += matrix.entry(i, piece.range.end).weight;
  total = sum_lanes(total);
  const float first_limit = __logf(__logf(piece.samples) + margin) - logf(total);
  for (int attempt = 0; attempt < 3; ++attempt) {
    leaders.clear();
    if (total == 0) return;
    search.run(matrix, piece, attempt < 2 ? first_limit + 0.7F * attempt : infinity, leaders);
    bool complete = true;
    for (int sample = threadIdx.x; sample < piece.samples; sample += warp_lanes) complete &= leaders.has(sample);
    if (__all_sync(whole_warp, complete)) return;
  }
}

/// A block is one warp, so that a long piece holds up no others. `Search::run` must offer the leaders every pick that
/// could lead and whose ln_a is at most the limit, and none beyond that.
template <class Search>
__global__ void __launch_bounds__(warp_lanes, min_blocks_per_sm(32))
    hash_kernel(Matrix matrix, Search search, Pick* partial_picks) {
  __shared__ Leaders leaders;
  grid_dependency_sync();
  const Groups groups(matrix.samples, Search::max_samples);
  const unsigned items = gridDim.x / groups.count;
  const int group = blockIdx.x / items;
  const std::int64_t item = blockIdx.x % items;
  Piece piece{{}, group, group * groups.width, min(groups.width, matrix.samples - group * groups.width)};

  std::int64_t row = item - (items - matrix.rows);
  const bool is_part = row < 0;
  const Range cut{item / 2 * span, min(item / 2 * span + span, matrix.nnz)};
  if (is_part) row = row_holding(matrix, item % 2 == 0 ? cut.begin : cut.end - 1);
  piece.range = matrix.range(row);
  if (is_part != (piece.range.end - piece.range.begin > span)) return;
  if (is_part && item % 2 != (piece.range.begin > cut.begin)) return;
  if (is_part) piece.range = {max(piece.range.begin, cut.begin), min(piece.range.end, cut.end)};

  hash_piece(matrix, piece, search, leaders);
  for (int sample = threadIdx.x; sample < piece.samples; sample += warp_lanes) {
    if (is_part) {
      partial_picks[item * matrix.samples + piece.first_sample + sample] = leaders.pick(sample);
    } else {
      matrix.write(row, piece.first_sample + sample, leaders.pick(sample));
    }
  }
}

void merge_long_rows(const Matrix& matrix, const Pick* partial_picks, Launcher& launcher);

template <class Search>
void hash_pieces(const Matrix& matrix, const Search& search, Pick* partial_picks, Launcher& launcher) {
  const std::int64_t items = 2 * ceil_div(matrix.nnz, span) + matrix.rows;
  launcher.launch(hash_kernel<Search>, items * Groups(matrix.samples, Search::max_samples).count, warp_lanes, matrix,
                  search, partial_picks);
  merge_long_rows(matrix, partial_picks, launcher);
}

}  // namespace assay::kernels::minhash
