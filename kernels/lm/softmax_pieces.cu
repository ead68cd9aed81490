// Rows that are too wide for a cluster, or for one block on a GPU without clusters. Each block holds a piece, posts its
// state in global memory and waits for those of the row's other pieces. Nothing promises that those blocks are
// running, so one that waits too long leaves its piece to a second kernel, which reads it again. The results are the
// same either way.

#include <cuda/atomic>

#include "kernels/common/arena.hpp"
#include "kernels/lm/row_piece.cuh"

namespace assay::kernels::rows {
namespace {

constexpr int max_meeting_pieces = usual_threads;

struct Pieces {
  Cut cut;
  std::int64_t count;
  int max_polls = 0;               ///< 0 if a row's blocks can't all be running
  SoftmaxState* posted = nullptr;  ///< [count]
  unsigned* left_count = nullptr;
  unsigned* left = nullptr;  ///< [count]: the pieces for the second kernel
};

/// A state, as two atomic words that each show whether they have arrived. A flag would need a fence on both sides.
struct alignas(SoftmaxState) Post {
  using Word = cuda::atomic_ref<std::uint64_t, cuda::thread_scope_device>;
  /// Two NaNs. A maximum is never NaN, and no op has both weights and a target.
  static constexpr std::uint64_t missing = ~std::uint64_t{0};

  std::uint64_t low = missing, high = missing;

  __device__ static Post& of(const Pieces& pieces, unsigned piece) {
    return reinterpret_cast<Post&>(pieces.posted[piece]);
  }

  __device__ void send(const SoftmaxState& state) {
    const auto words = same_bits<Post>(state);
    Word(low).store(words.low, cuda::memory_order_relaxed);
    Word(high).store(words.high, cuda::memory_order_relaxed);
  }

  __device__ bool await(int max_polls, SoftmaxState& found) {
    for (int poll = 0; poll < max_polls; ++poll) {
      const Post seen{Word(low).load(cuda::memory_order_relaxed), Word(high).load(cuda::memory_order_relaxed)};
      if (seen.low == missing || seen.high == missing) continue;
      found = same_bits<SoftmaxState>(seen);
      return true;
    }
    return false;
  }
};

__global__ void clear_kernel(Pieces pieces) {
  grid_dependency_sync();
  launch_dependent_grids();
  const std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < pieces.count) Post::of(pieces, i) = {};
  if (i == 0) *pieces.left_count = 0;
}

template <class T, class Op>
__global__ __launch_bounds__(max_threads) void meeting_kernel(const __grid_constant__ Rows rows, Pieces pieces) {
  __shared__ SoftmaxState of_warps[warp_lanes];
  __shared__ SoftmaxState of_pieces[max_meeting_pieces];
  const unsigned in_row = pieces.cut.pieces;
  const unsigned rank = blockIdx.x % in_row;
  Piece<T, Op> piece(rows, blockIdx.x / in_row, rank, pieces.cut);
  piece.softmax_state().post_by_warp(of_warps);
  grid_dependency_sync();
  launch_dependent_grids();
  if (threadIdx.x < warp_lanes) {
    const SoftmaxState mine = SoftmaxState::of_list<Op>(of_warps, blockDim.x / warp_lanes);
    if (threadIdx.x == 0) Post::of(pieces, blockIdx.x).send(mine);
  }
  if (rows.out == nullptr) return;

  bool met = pieces.max_polls > 0;
  for (unsigned i = threadIdx.x; met && i < in_row; i += blockDim.x) {
    met = Post::of(pieces, blockIdx.x - rank + i).await(pieces.max_polls, of_pieces[i]);
  }
  if (__syncthreads_and(met)) return piece.finish(SoftmaxState::of_list<Op>(of_pieces, in_row), rank == 0);
  if (threadIdx.x == 0) pieces.left[atomicAdd(pieces.left_count, 1)] = blockIdx.x;
}

template <class T, class Op>
__global__ __launch_bounds__(max_threads) void leftovers_kernel(const __grid_constant__ Rows rows, Pieces pieces) {
  grid_dependency_sync();
  const unsigned in_row = pieces.cut.pieces;
  // Backwards, since what was read last is still in L2.
  for (std::int64_t i = std::int64_t{*pieces.left_count} - 1 - blockIdx.x; i >= 0; i -= gridDim.x) {
    const unsigned number = pieces.left[i];
    const unsigned rank = number % in_row;
    Piece<T, Op> piece(rows, number / in_row, rank, pieces.cut);
    piece.softmax_state();
    piece.finish(SoftmaxState::of_list<Op>(pieces.posted + (number - rank), in_row), rank == 0);
  }
}

/// A warp for each row.
__global__ void losses_kernel(Rows rows, Pieces pieces) {
  grid_dependency_sync();
  const std::int64_t row = blockIdx.x;
  const int in_row = pieces.cut.pieces;
  const SoftmaxState all = SoftmaxState::of_list<CrossEntropy>(pieces.posted + row * in_row, in_row);
  if (threadIdx.x == 0) rows.store_loss(row, RowTask::of<CrossEntropy>(rows, row).loss(all));
}

void lay_out(Pieces& pieces, Arena& arena) {
  pieces.posted = arena.take<SoftmaxState>(pieces.count);
  pieces.left = arena.take<unsigned>(pieces.count);
  pieces.left_count = arena.take<unsigned>(1);
}

}  // namespace

std::size_t pieces_bytes(std::int64_t rows, std::int64_t columns) {
  const std::int64_t max_in_row = ceil_div(columns + 8, usual_threads * Backward::packs * pack_width<float>);
  if (max_in_row == 1 || rows == 0) return 0;
  Pieces pieces{{}, rows * max_in_row};
  Arena arena;
  lay_out(pieces, arena);
  return arena.used();
}

template <class Op>
void queue_in_pieces(Launcher& launcher, FloatType type, const Rows& rows, Workspace workspace) {
  with_float_type(type, [&](auto zero) {
    using T = decltype(zero);
    Cut cut = Cut::of<T, Op>(rows, 2 * usual_threads);
    if (cut.shared_bytes() > dynamic_shared_memory_limit(meeting_kernel<T, Op>))
      cut = Cut::of<T, Op>(rows, usual_threads);
    const int resident =
        Launcher::multiprocessors() * blocks_in_multiprocessor(meeting_kernel<T, Op>, cut.threads, cut.shared_bytes());
    const bool can_meet = rows.out != nullptr && cut.pieces <= std::min(max_meeting_pieces, resident / 2);
    Pieces pieces{cut, rows.count * cut.pieces, can_meet ? layer_tuning.softmax_max_polls : 0};
    Arena arena(workspace.data);
    lay_out(pieces, arena);
    launcher.launch(clear_kernel, ceil_div(pieces.count, usual_threads), usual_threads, pieces);
    launcher.launch_with_shared(meeting_kernel<T, Op>, pieces.count, cut.threads, cut.shared_bytes(), rows, pieces);
    if (rows.out == nullptr) return launcher.launch(losses_kernel, rows.count, warp_lanes, rows, pieces);
    launcher.launch_with_shared(leftovers_kernel<T, Op>,
                                can_meet ? std::min<std::int64_t>(pieces.count, resident) : pieces.count, cut.threads,
                                cut.shared_bytes(), rows, pieces);
  });
}

template void queue_in_pieces<Forward>(Launcher&, FloatType, const Rows&, Workspace);
template void queue_in_pieces<Backward>(Launcher&, FloatType, const Rows&, Workspace);
template void queue_in_pieces<CrossEntropy>(Launcher&, FloatType, const Rows&, Workspace);

}  // namespace assay::kernels::rows
