// Rows that are wide, or few, on Hopper. Each block of a cluster holds a piece, and sends its state
// straight into the others' shared memory.

#include "kernels/common/hopper.cuh"
#include "kernels/lm/row_piece.cuh"

namespace assay::kernels::rows {
namespace {

template <class T, class Op>
__global__ __launch_bounds__(max_threads) void cluster_kernel([[maybe_unused]] const __grid_constant__ Rows rows,
                                                              [[maybe_unused]] Cut cut) {
#if __CUDA_ARCH__ >= 900
  __shared__ SoftmaxState of_warps[warp_lanes];
  __shared__ hopper::ClusterMail<SoftmaxState> mail;
  grid_dependency_sync();
  const int rank = static_cast<int>(__clusterRelativeBlockRank());
  const std::int64_t row = __clusterIdx().x;
  Share<T, Op> share(static_cast<const T*>(rows.x) + row * rows.columns, rank, threadIdx.x, blockDim.x, cut.packs_each);
  const RowTask task = share.take(rows, row);
  mail.open();
  share.softmax_state(task).template over_lanes<Op>(warp_lanes).post_by_warp(of_warps);
  mail.await_opening();
  const int warps = blockDim.x / warp_lanes;
  const bool alone = cut.pieces == 1;
  if (!alone && threadIdx.x < warp_lanes)
    mail.send_to_all(SoftmaxState::of_list<Op>(of_warps, warps), rank, cut.pieces);
  const SoftmaxState all = SoftmaxState::of_list<Op>(alone ? of_warps : mail.receive(), alone ? warps : cut.pieces);
  share.finish(rows, row, all, task, rank == 0 && threadIdx.x == 0);
#endif
}

/// In blocks of about `threads_wanted`, unless that takes more than a cluster has.
template <class T, class Op>
bool queue_cut(Launcher& launcher, const Rows& rows, int packs_wanted, int threads_wanted, int most_threads) {
  const int packs = packs_in_row<T>(rows);
  const int pieces = std::min(ceil_div(packs, packs_wanted * threads_wanted), max_cluster_blocks);
  const int threads = std::max(2, ceil_div(packs, pieces * packs_wanted * warp_lanes)) * warp_lanes;
  if (threads > most_threads || max_active_clusters(cluster_kernel<T, Op>, pieces, threads, 0) == 0) return false;
  launcher.launch_in_clusters(cluster_kernel<T, Op>, rows.count * pieces, threads, 0, pieces, rows,
                              Cut{pieces, threads, ceil_div(packs, pieces * threads)});
  return true;
}

}  // namespace

template <class Op>
bool queue_in_clusters(Launcher& launcher, FloatType type, const Rows& rows) {
  return with_float_type(type, [&](auto zero) {
    using T = decltype(zero);
    using Light = typename Op::Light;
    constexpr int two_to_an_sm = max_threads / 2;
    if (!are_few<T, Op>(rows)) return queue_cut<T, Op>(launcher, rows, Op::packs, usual_threads, two_to_an_sm);
    const bool very_few = rows.count * max_cluster_blocks <= Launcher::multiprocessors() / 2;
    return (very_few && queue_cut<T, Light>(launcher, rows, Light::packs / 2, usual_threads, max_threads * 5 / 8)) ||
           queue_cut<T, Light>(launcher, rows, Light::packs, usual_threads / 2,
                               very_few ? max_threads : two_to_an_sm) ||
           queue_cut<T, Op>(launcher, rows, Op::packs, usual_threads, max_threads);
  });
}

template bool queue_in_clusters<Forward>(Launcher&, FloatType, const Rows&);
template bool queue_in_clusters<Backward>(Launcher&, FloatType, const Rows&);
template bool queue_in_clusters<CrossEntropy>(Launcher&, FloatType, const Rows&);

}  // namespace assay::kernels::rows
