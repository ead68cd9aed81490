// Rows that are too wide for one block, on any GPU. Each block holds a piece, posts its moments in global memory and
// waits for those of the row's other pieces. Nothing promises that those blocks are running, so one that waits too long
// leaves its piece to a second kernel, which reads it again. The results are the same either way.

#include "kernels/common/arena.hpp"
#include "kernels/common/divisor.cuh"
#include "kernels/lm/row_share.cuh"

namespace assay::kernels::rows {
namespace {

constexpr int most_meeting_pieces = usual_threads;
constexpr unsigned unposted = ~0U;  // A NaN, which `top` never is

struct Pieces {
  Divisor in_row;
  std::int64_t count;
  int packs_each = 0;
  int most_polls = 0;   ///< 0 if a row's blocks can't all be running
  Moments* posted = nullptr;  ///< [count]
  unsigned* left_count = nullptr;
  unsigned* left = nullptr;  ///< [count]: the pieces for the second kernel
};

/// One piece of one row, in a block's registers.
template <class T, class Op>
struct Held {
  std::int64_t row, piece;
  Share<T, Op> share;
  RowTask task;

  __device__ Held(const Rows& rows, const Pieces& pieces, unsigned number)
      : row(pieces.in_row.divide(number).quotient),
        piece(number - row * pieces.in_row.value()),
        share(static_cast<const T*>(rows.x) + row * rows.columns, piece, threadIdx.x, blockDim.x, pieces.packs_each) {
    task = share.take(rows, row);
  }

  __device__ void finish(const Rows& rows, const Moments& all) {
    share.finish(rows, row, all, task, threadIdx.x == 0 && piece == 0);
  }
};

// An aligned access of 16 bytes is seen whole or not at all, so a post needs no flag and no fence.

__device__ void post(Moments* place, Moments moments) {
  asm volatile("st.volatile.global.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(place), "f"(moments.top), "f"(moments.sum),
               "f"(moments.weighted), "f"(moments.plain));
}

__device__ bool await_post(const Moments* place, int most_polls, Moments& found) {
  for (int poll = 0; poll < most_polls; ++poll) {
    Moments seen;
    asm volatile("ld.volatile.global.v4.f32 {%0, %1, %2, %3}, [%4];"
                 : "=f"(seen.top), "=f"(seen.sum), "=f"(seen.weighted), "=f"(seen.plain)
                 : "l"(place));
    if (__float_as_uint(seen.top) == unposted) continue;
    found = seen;
    return true;
  }
  return false;
}

__global__ void clear_kernel(Pieces pieces) {
  await_previous_kernel();
  allow_next_kernel();
  const std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < pieces.count) pieces.posted[i] = {__uint_as_float(unposted)};
  if (i == 0) *pieces.left_count = 0;
}

template <class T, class Op>
__global__ __launch_bounds__(most_threads) void meeting_kernel(Rows rows, Pieces pieces) {
  __shared__ Moments of_warps[warp_lanes];
  __shared__ Moments of_pieces[most_meeting_pieces];
  Held<T, Op> held(rows, pieces, blockIdx.x);
  held.share.moments(held.task).template over_lanes<Op>(warp_lanes).post_by_warp(of_warps);
  await_previous_kernel();
  allow_next_kernel();
  if (threadIdx.x < warp_lanes) {
    const Moments mine = Moments::of_list<Op>(of_warps, blockDim.x / warp_lanes);
    if (threadIdx.x == 0) post(pieces.posted + blockIdx.x, mine);
  }
  if (rows.out == nullptr) return;

  const auto in_row = static_cast<int>(pieces.in_row.value());
  bool met = pieces.most_polls > 0;
  for (int i = threadIdx.x; met && i < in_row; i += blockDim.x) {
    met = await_post(pieces.posted + held.row * in_row + i, pieces.most_polls, of_pieces[i]);
  }
  if (__syncthreads_and(met)) return held.finish(rows, Moments::of_list<Op>(of_pieces, in_row));
  if (threadIdx.x == 0) pieces.left[atomicAdd(pieces.left_count, 1)] = blockIdx.x;
}

template <class T, class Op>
__global__ __launch_bounds__(most_threads) void leftovers_kernel(Rows rows, Pieces pieces) {
  await_previous_kernel();
  const auto in_row = static_cast<int>(pieces.in_row.value());
  // Backwards, since what was read last is still in L2.
  for (std::int64_t i = std::int64_t{*pieces.left_count} - 1 - blockIdx.x; i >= 0; i -= gridDim.x) {
    Held<T, Op> held(rows, pieces, pieces.left[i]);
    held.finish(rows, Moments::of_list<Op>(pieces.posted + held.row * in_row, in_row));
  }
}

/// A warp for each row.
__global__ void losses_kernel(Rows rows, Pieces pieces) {
  await_previous_kernel();
  const std::int64_t row = blockIdx.x;
  const auto in_row = static_cast<int>(pieces.in_row.value());
  const Moments all = Moments::of_list<CrossEntropy>(pieces.posted + row * in_row, in_row);
  if (threadIdx.x == 0) rows.losses[row] = RowTask::of<CrossEntropy>(rows, row).loss(all);
}

void lay_out(Pieces& pieces, Arena& arena) {
  pieces.posted = arena.take<Moments>(pieces.count);
  pieces.left = arena.take<unsigned>(pieces.count);
  pieces.left_count = arena.take<unsigned>(1);
}

}  // namespace

std::size_t pieces_bytes(std::int64_t rows, std::int64_t columns) {
  const std::int64_t most_in_row = ceil_div(columns + 8, usual_threads * Backward::packs * pack_width<float>);
  if (most_in_row == 1 || rows == 0) return 0;
  Pieces pieces{most_in_row, rows * most_in_row};
  Arena arena;
  lay_out(pieces, arena);
  return arena.used();
}

template <class Op>
void queue_in_pieces(Launcher& launcher, FloatType type, const Rows& rows, Workspace workspace) {
  with_float_type(type, [&](auto zero) {
    using T = decltype(zero);
    constexpr int patience = 64;  // Polls, of about half a microsecond each
    const int packs = packs_in_row<T>(rows);
    const int in_row = ceil_div(packs, KNOB("PT", usual_threads) * Op::packs);
    const int threads = threads_to_hold<Op>(packs, in_row);
    const int resident = Launcher::multiprocessors() * (most_threads / threads);
    const bool can_meet = in_row <= std::min(most_meeting_pieces, resident / 2);
    Pieces pieces{in_row, rows.count * in_row, ceil_div(packs, in_row * threads), can_meet ? KNOB("PP", patience) : 0};
    Arena arena(workspace.data);
    lay_out(pieces, arena);
    launcher.launch(clear_kernel, ceil_div(pieces.count, usual_threads), usual_threads, pieces);
    launcher.launch(meeting_kernel<T, Op>, pieces.count, threads, rows, pieces);
    if (rows.out == nullptr) return launcher.launch(losses_kernel, rows.count, warp_lanes, rows, pieces);
    launcher.launch(leftovers_kernel<T, Op>, can_meet ? std::min<std::int64_t>(pieces.count, resident) : pieces.count,
                    threads, rows, pieces);
  });
}

template void queue_in_pieces<Forward>(Launcher&, FloatType, const Rows&, Workspace);
template void queue_in_pieces<Backward>(Launcher&, FloatType, const Rows&, Workspace);
template void queue_in_pieces<CrossEntropy>(Launcher&, FloatType, const Rows&, Workspace);

}  // namespace assay::kernels::rows
