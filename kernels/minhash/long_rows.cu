#include "kernels/minhash/pieces.cuh"
#include "kernels/minhash/tuning.hpp"

namespace assay::kernels::minhash {
namespace {

constexpr int threads = 128;
constexpr int loads = tuning.merge_loads_in_flight;

/// A long row falls to the span in which it begins, whose last entry it must hold.
__global__ void merge_kernel(Matrix matrix, const Pick* partial_picks) {
  const int blocks_per_span = ceil_div(matrix.samples, threads);
  const std::int64_t first = blockIdx.x / blocks_per_span;
  const int sample = blockIdx.x % blocks_per_span * threads + threadIdx.x;
  __shared__ std::int64_t row;
  if (threadIdx.x < warp_lanes) {
    const std::int64_t found = row_holding(matrix, min(first * span + span, matrix.nnz) - 1);
    if (threadIdx.x == 0) row = found;
  }
  __syncthreads();
  const Range range = matrix.range(row);
  grid_dependency_sync();
  if (range.end - range.begin <= span || range.begin / span != first || sample >= matrix.samples) return;

  Pick best = partial_picks[(2 * first + (range.begin % span != 0)) * matrix.samples + sample];
  const std::int64_t last = (range.end - 1) / span;
  for (std::int64_t later = first + 1; later <= last; later += loads) {
    Pick picks[loads];
#pragma unroll
    for (int i = 0; i < loads; ++i) picks[i] = partial_picks[2 * min(later + i, last) * matrix.samples + sample];
#pragma unroll
    for (const Pick& pick : picks) best = pick.beats(best) ? pick : best;
  }
  matrix.write(row, sample, best);
}

}  // namespace

std::size_t partial_picks_bytes(const MinHashArgs& args) {
  return 2 * ceil_div(args.nnz, span) * args.samples * sizeof(Pick);
}

void merge_long_rows(const Matrix& matrix, const Pick* partial_picks, Launcher& launcher) {
  launcher.launch(merge_kernel, ceil_div(matrix.nnz, span) * ceil_div(matrix.samples, threads), threads, matrix,
                  partial_picks);
}

}  // namespace assay::kernels::minhash
