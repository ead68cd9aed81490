// Sorting lines so short that each element can be compared with all the others.

#include "kernels/select/ranking.cuh"

namespace assay::kernels {
namespace {

constexpr int threads = 256;

/// An element's rank is the number that come before it. A block takes several lines, in the order of their memory.
template <class T>
__global__ __launch_bounds__(threads) void counting_sort_kernel(Ranking ranking, int block_lines) {
  __shared__ Candidate held[2 * threads];
  grid_dependency_sync();
  const int length = ranking.in.length;
  const bool contiguous = ranking.in.inner.value() == 1;
  const int line = contiguous ? threadIdx.x / length : threadIdx.x % block_lines;
  const int position = contiguous ? threadIdx.x % length : threadIdx.x / block_lines;
  const Ranking::Piece piece = ranking.piece(std::int64_t{blockIdx.x} * block_lines + line, 0);
  const bool active = line < block_lines && position < length && piece.line < ranking.lines;
  const T value = active ? ranking.input<T>(piece)[position] : T();
  const Candidate mine = candidate(key_of(value, ranking.direction), position);
  Candidate* others = held + line * (length | 1);
  if (active) others[position] = mine;
  __syncthreads();
  if (!active) return;
  int rank = 0;
  for (int i = 0; i < length; ++i) rank += others[i] > mine;
  if (rank < ranking.k) Emitter<T>(ranking, piece)(rank, value, position);
}

}  // namespace

void queue_counting_sort(Launcher& launcher, const Ranking& ranking) {
  const int block_lines = threads / ranking.in.length;
  with_float_type(ranking.type, [&](auto zero) {
    launcher.launch(counting_sort_kernel<decltype(zero)>, ceil_div(ranking.lines, block_lines), threads, ranking,
                    block_lines);
  });
}

}  // namespace assay::kernels
