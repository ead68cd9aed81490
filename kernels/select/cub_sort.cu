// Sorting lines with CUB, which gets their keys and positions.

#include <algorithm>

#include "kernels/select/ranking.cuh"
#include "kernels/tensor/pair_sort.cuh"

namespace assay::kernels {
namespace {

constexpr int threads = 256;
constexpr int items = 4;

/// Calls `body(piece, position, place)` for this thread's share of the first `length` of each line in a batch.
struct Batch {
  std::int64_t first_line;
  int length;
  Divisor line_blocks = ceil_div(std::int64_t{length}, threads* items);

  template <class Body>
  __device__ void visit(const Ranking& ranking, Body body) const {
    const auto [line, block] = line_blocks.divide(blockIdx.x);
    const Ranking::Piece piece = ranking.piece(first_line + line, 0);
#pragma unroll
    for (int i = 0; i < items; ++i) {
      const std::int64_t position = (block * items + i) * threads + threadIdx.x;
      if (position < length) body(piece, static_cast<int>(position), line * ranking.in.length + position);
    }
  }
};

template <class T>
__global__ __launch_bounds__(threads) void encode_kernel(Ranking ranking, Batch batch, PairSort::Pairs pairs) {
  grid_dependency_sync();
  batch.visit(ranking, [&](const Ranking::Piece& piece, int position, std::int64_t place) {
    pairs.keys[place] = ascending(key_of(__ldg(&ranking.input<T>(piece)[position]), ranking.direction));
    pairs.values[place] = position;
  });
}

template <class T>
__global__ __launch_bounds__(threads) void decode_kernel(Ranking ranking, Batch batch, PairSort::Pairs pairs) {
  grid_dependency_sync();
  batch.visit(ranking, [&](const Ranking::Piece& piece, int rank, std::int64_t place) {
    const int key = static_cast<int>(__ldg(pairs.keys + place) ^ INT_MAX);
    const int position = __ldg(pairs.values + place);
    Emitter<T>(ranking, piece)(rank, value_at(ranking.input<T>(piece), position, key, ranking.direction), position);
  });
}

}  // namespace

void queue_cub_sort(Launcher* launcher, const Ranking& ranking, Arena& arena) {
  // A segment gets one block, so a few long lines are better sorted one at a time by the whole device.
  constexpr std::int64_t max_batch_elements = 1 << 28;
  const int length = ranking.in.length;
  const bool few = ranking.lines * 10'000 < length || length > max_batch_elements / 128;
  const auto batch_lines = static_cast<int>(few ? 1 : std::min(ranking.lines, max_batch_elements / length));
  const PairSort sorter(arena, batch_lines * length, ranking.type == FloatType::f32 ? 0 : 16, 32, batch_lines);
  for (std::int64_t first = 0; launcher != nullptr && first < ranking.lines; first += batch_lines) {
    const auto lines = static_cast<int>(std::min<std::int64_t>(batch_lines, ranking.lines - first));
    const Batch whole{first, length};
    const Batch kept{first, ranking.k};
    with_float_type(ranking.type, [&](auto zero) {
      using T = decltype(zero);
      launcher->launch(encode_kernel<T>, lines * whole.line_blocks.value(), threads, ranking, whole, sorter.input());
      launcher->launch(decode_kernel<T>, lines * kept.line_blocks.value(), threads, ranking, kept,
                       sorter.queue(*launcher, lines));
    });
  }
}

}  // namespace assay::kernels
