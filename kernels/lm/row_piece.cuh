#pragma once

// One block's piece of a wide row. Half of it is parked in shared memory, which doubles what a multiprocessor holds
// while blocks wait for each other.

#include "kernels/common/access.cuh"
#include "kernels/lm/row_share.cuh"

namespace assay::kernels::rows {

/// How the rows are cut.
struct Cut {
  int pieces;  ///< In a row
  int threads;
  int packs_each;  ///< In either half of a `Piece`

  template <class T, class Op>
  static Cut of(const Rows& rows, int max_in_block) {
    const int packs = packs_in_row<T>(rows);
    const int pieces = ceil_div(packs, 2 * max_in_block * Op::packs);
    const int threads = threads_to_hold<Op>(packs, 2 * pieces);
    return {pieces, threads, ceil_div(packs, 2 * pieces * threads)};
  }

  int shared_bytes() const { return threads * held_packs * 16; }
};

template <class T, class Op>
class Piece {
 public:
  /// Starts the loads.
  __device__ Piece(const Rows& rows, std::int64_t row, int piece, const Cut& cut)
      : rows_(rows), row_(row), share_(x(), 2 * piece + 1, threadIdx.x, blockDim.x, cut.packs_each) {
    share_.first -= half();
    const int count = RowSpan::count_of(rows.segments, row, rows.columns);
    if (share_.lies_within(count)) {
      share_.for_packs([&](int i, int column) { copy_to_shared(parking_slot(i), x() + column); });
    } else {
      share_.for_packs([&](int i, int column) { park(i, x(), column, count, T(-infinity)); });
    }
    if constexpr (Op::has_weights) {
      const T* d_y = static_cast<const T*>(rows.d_y) + row * rows.columns;
      share_.for_packs([&](int i, int column) { park(Op::packs + i, d_y, column, count, T()); });
    }
    share_.first += half();
    task_ = share_.take(rows, row);
  }

  /// Of this warp's part.
  __device__ SoftmaxState softmax_state() {
    const SoftmaxState upper = share_.softmax_state(task_);
    await_copies_to_shared();
    change_halves<true>();
    share_.first -= half();
    share_.drop_padding(task_);
    return share_.softmax_state(task_).with(upper).template over_lanes<Op>(warp_lanes);
  }

  /// After `softmax_state`. One block of each row is its `leader`.
  __device__ void finish(const SoftmaxState& all, bool leader) {
    share_.finish(rows_, row_, all, task_, leader && threadIdx.x == 0);
    change_halves<false>();
    share_.first += half();
    share_.finish(rows_, row_, all, task_, false);
  }

 private:
  __device__ const T* x() const { return static_cast<const T*>(rows_.x) + row_ * rows_.columns; }
  __device__ int half() const { return share_.packs * share_.step; }

  __device__ static void park(int i, const T* row, int column, int count, T otherwise) {
    if (column >= 0 && column + pack_width<T> <= count && skew_of(row + column) == 0) {
      return copy_to_shared(parking_slot(i), row + column);
    }
    *parking_slot(i) = same_bits<uint4>(Pack<T>::load_within(row, column, count, otherwise));
  }

  template <bool keep_both>
  __device__ void change_halves() {
    const auto change = [](Pack<T>& held, int i) {
      const uint4 parked = *parking_slot(i);
      if (keep_both) *parking_slot(i) = same_bits<uint4>(held);
      held = same_bits<Pack<T>>(parked);
    };
    share_.for_packs([&](int i, int) {
      change(share_.x[i], i);
      if constexpr (Op::has_weights) change(share_.d_y[i], Op::packs + i);
    });
  }

  const Rows& rows_;
  std::int64_t row_;
  Share<T, Op> share_;
  RowTask task_;
};

/// Whether the rows are too few to fill the device, so that each had better be spread thinly.
template <class T, class Op>
bool are_few(const Rows& rows) {
  return rows.count * packs_in_row<T>(rows) * (Op::has_weights ? 2 : 1) <=
         std::int64_t{Launcher::multiprocessors()} * layer_tuning.softmax_few_packs_per_sm;
}

/// Writes what smoothing adds to each loss.
void queue_smoothing(Launcher& launcher, FloatType type, const Rows& rows);

/// False, with nothing queued, if no cluster of this device can hold a row.
template <class Op>
bool queue_in_clusters(Launcher& launcher, FloatType type, const Rows& rows);

/// The workspace of `queue_in_pieces`, for any op and type.
std::size_t pieces_bytes(std::int64_t rows, std::int64_t columns);

template <class Op>
void queue_in_pieces(Launcher& launcher, FloatType type, const Rows& rows, Workspace workspace);

}  // namespace assay::kernels::rows
