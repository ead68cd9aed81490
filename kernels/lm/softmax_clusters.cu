// Rows that are too wide for one block, on Hopper. Each block of a cluster holds a piece, and sends its state
// straight into the others' shared memory.

#include "kernels/common/hopper.cuh"
#include "kernels/lm/row_piece.cuh"

namespace assay::kernels::rows {
namespace {

constexpr int max_cluster_blocks = 16;

template <class T, class Op>
__global__ __launch_bounds__(max_threads) void cluster_kernel([[maybe_unused]] const __grid_constant__ Rows rows,
                                                              [[maybe_unused]] Cut cut) {
#if __CUDA_ARCH__ >= 900
  __shared__ SoftmaxState of_warps[warp_lanes];
  __shared__ SoftmaxState of_blocks[max_cluster_blocks];
  __shared__ hopper::Barrier arrived;
  if (threadIdx.x == 0) arrived.initialise(1);
  hopper::fence_barrier_init();
  hopper::cluster_arrive_relaxed();
  grid_dependency_sync();
  const int rank = blockIdx.x % cut.pieces;
  Piece<T, Op> piece(rows, blockIdx.x / cut.pieces, rank, cut);
  piece.softmax_state().post_by_warp(of_warps);
  hopper::cluster_wait();
  const bool alone = cut.pieces == 1;  // A cluster of one may not send
  if (!alone && threadIdx.x < warp_lanes) {
    const SoftmaxState mine = SoftmaxState::of_list<Op>(of_warps, blockDim.x / warp_lanes);
    if (threadIdx.x == 0) arrived.arrive_expect_tx(cut.pieces * sizeof mine);
    if (threadIdx.x < cut.pieces) arrived.send_to_block(threadIdx.x, of_blocks + rank, same_bits<uint4>(mine));
  }
  if (!alone) arrived.wait(0);
  piece.finish(SoftmaxState::of_list<Op>(alone ? of_warps : of_blocks, alone ? blockDim.x / warp_lanes : cut.pieces),
               rank == 0);
#endif
}

}  // namespace

template <class Op>
bool queue_in_clusters(Launcher& launcher, FloatType type, const Rows& rows) {
  return with_float_type(type, [&](auto zero) {
    using T = decltype(zero);
    const auto kernel = cluster_kernel<T, Op>;
    const Cut cut = Cut::of<T, Op>(rows, usual_threads);
    if (cut.pieces > max_cluster_blocks ||
        max_active_clusters(kernel, cut.pieces, cut.threads, cut.shared_bytes()) == 0) {
      return false;
    }
    launcher.launch_in_clusters(kernel, rows.count * cut.pieces, cut.threads, cut.shared_bytes(), cut.pieces, rows,
                                cut);
    return true;
  });
}

template bool queue_in_clusters<Forward>(Launcher&, FloatType, const Rows&);
template bool queue_in_clusters<Backward>(Launcher&, FloatType, const Rows&);
template bool queue_in_clusters<CrossEntropy>(Launcher&, FloatType, const Rows&);

}  // namespace assay::kernels::rows
