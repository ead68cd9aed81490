// Rows that are wide, or few, on Hopper. Each block of a cluster holds a piece, and sends its state
// straight into the others' shared memory.

#include <optional>

#include "kernels/common/hopper.cuh"
#include "kernels/lm/row_piece.cuh"

namespace assay::kernels::rows {
namespace {

template <class T, class Op>
__global__ __launch_bounds__(max_threads) void cluster_kernel([[maybe_unused]] const __grid_constant__ Rows rows,
                                                              [[maybe_unused]] BasicDivisor<int> pieces,
                                                              [[maybe_unused]] int packs_each) {
#if __CUDA_ARCH__ >= 900
  __shared__ SoftmaxState of_warps[warp_lanes];
  __shared__ hopper::ClusterMail<SoftmaxState> mail;
  grid_dependency_sync();
  const int rank = static_cast<int>(__clusterRelativeBlockRank());
  const std::int64_t row = hopper::cluster_number(pieces);
  Share<T, Op> share(static_cast<const T*>(rows.x) + row * rows.columns, rank, threadIdx.x, blockDim.x, packs_each);
  const RowTask task = share.take(rows, row);
  mail.open();
  share.softmax_state(task).template over_lanes<Op>(warp_lanes).post_by_warp(of_warps);
  mail.await_opening();
  const int warps = blockDim.x / warp_lanes;
  const bool alone = pieces.value() == 1;
  if (!alone && threadIdx.x < warp_lanes)
    mail.send_to_all(SoftmaxState::of_list<Op>(of_warps, warps), rank, pieces.value());
  const SoftmaxState all = SoftmaxState::of_list<Op>(alone ? of_warps : mail.receive(), alone ? warps : pieces.value());
  share.finish(rows, row, all, task, rank == 0 && threadIdx.x == 0);
#endif
}

/// A cut of the rows, for a kernel of one kind.
template <class T, class Op>
class ClusterCut {
 public:
  /// Each thread holds about `packs_wanted`.
  ClusterCut(const Rows& rows, int pieces, int packs_wanted = Op::packs) {
    const int packs = packs_in_row<T>(rows);
    const int threads = threads_to_hold<Op>(packs, pieces, packs_wanted);
    cut_ = {pieces, threads, ceil_div(packs, pieces * threads)};
  }

  /// That give blocks of about this many threads, unless that takes more than a cluster has.
  static int pieces_for(const Rows& rows, int threads, int packs_wanted = Op::packs) {
    return std::min(ceil_div(packs_in_row<T>(rows), packs_wanted * threads), max_cluster_blocks);
  }

  /// None, if a block has more than `thread_limit`.
  int rows_at_once(int thread_limit) const {
    if (cut_.threads > thread_limit) return 0;
    return max_active_clusters(cluster_kernel<T, Op>, cut_.pieces, cut_.threads, shared_bytes());
  }

  void queue(Launcher& launcher, const Rows& rows) const {
    launcher.launch_in_clusters(cluster_kernel<T, Op>, rows.count * cut_.pieces, cut_.threads, shared_bytes(),
                                cut_.pieces, rows, BasicDivisor<int>(cut_.pieces), cut_.packs_each);
  }

 private:
  int shared_bytes() const { return cut_.threads * Share<T, Op>::parked_bytes; }

  Cut cut_;
};

constexpr int small_block = usual_threads / 2;
constexpr int two_to_an_sm = max_threads / 2;

/// Spreads few rows as thinly as still lets them all run at once.
template <class T, class Op>
std::optional<ClusterCut<T, Op>> thin_cut(const Rows& rows) {
  using Thin = ClusterCut<T, Op>;
  const bool very_few = rows.count * max_cluster_blocks <= Launcher::multiprocessors() / 2;
  const Thin thinnest(rows, Thin::pieces_for(rows, usual_threads, Op::packs / 2), Op::packs / 2);
  if (very_few && thinnest.rows_at_once(max_threads * 5 / 8) > 0) return thinnest;
  for (int pieces = Thin::pieces_for(rows, small_block); pieces > 0; --pieces) {
    const Thin cut(rows, pieces);
    if (cut.rows_at_once(very_few ? max_threads : two_to_an_sm) >= rows.count) return cut;
  }
  return std::nullopt;
}

/// Among the cuts into smallish blocks, the one that keeps the most rows in flight.
template <class T, class Op>
std::optional<ClusterCut<T, Op>> dense_cut(const Rows& rows, int thread_limit) {
  using Dense = ClusterCut<T, Op>;
  const int fewest_pieces = Dense::pieces_for(rows, usual_threads * 5 / 4);
  std::optional<Dense> best;
  int best_rows = 0;
  for (int pieces = Dense::pieces_for(rows, small_block); pieces >= fewest_pieces; --pieces) {
    const Dense cut(rows, pieces);
    const int rows_at_once = cut.rows_at_once(thread_limit);
    if (rows_at_once > best_rows) best = cut, best_rows = rows_at_once;
  }
  return best;
}

}  // namespace

template <class Op>
bool queue_in_clusters(Launcher& launcher, FloatType type, const Rows& rows) {
  return with_float_type(type, [&](auto zero) {
    using T = decltype(zero);
    // Looking for the target leaves too few registers to keep a full share's terms.
    using Full = std::conditional_t<Op::has_targets, Op, typename Op::Keeping>;
    const bool few = are_few<T, Op>(rows);
    const auto queue = [&](const auto& cut) {
      if (cut) cut->queue(launcher, rows);
      return cut.has_value();
    };
    return (few && queue(thin_cut<T, typename Op::Light>(rows))) ||
           queue(dense_cut<T, Full>(rows, few ? max_threads : two_to_an_sm));
  });
}

template bool queue_in_clusters<Forward>(Launcher&, FloatType, const Rows&);
template bool queue_in_clusters<Backward>(Launcher&, FloatType, const Rows&);
template bool queue_in_clusters<CrossEntropy>(Launcher&, FloatType, const Rows&);

}  // namespace assay::kernels::rows
