// Rows that are too wide for one block, on Hopper. A cluster stays resident and takes rows in turns. While it pools one
// row's moments and writes its results, the next row is already on its way into shared memory.

#include "kernels/common/access.cuh"
#include "kernels/common/hopper.cuh"
#include "kernels/lm/row_share.cuh"

namespace assay::kernels::rows {
namespace {

constexpr int most_cluster_blocks = 16;

#if __CUDA_ARCH__ >= 900

/// Each block sends its moments to all. The cluster's own barrier would also wait for the stores of the row before.
/// A block can be only one row ahead of another, so two lists are enough.
struct Exchange {
  Moments of_warps[warp_lanes];
  Moments of_blocks[2][most_cluster_blocks];
  hopper::Barrier arrived[2];

  template <class Op>
  __device__ Moments pool(const Moments& of_warp, int turn, int rank, int blocks) {
    of_warp.post_by_warp(of_warps);
    if (threadIdx.x < warp_lanes) {
      const Moments mine = Moments::of_list<Op>(of_warps, blockDim.x / warp_lanes);
      if (threadIdx.x == 0) arrived[turn % 2].arrive_expecting(blocks * sizeof mine);
      if (threadIdx.x < blocks)
        hopper::send_to_block(threadIdx.x, &of_blocks[turn % 2][rank], same_bits<uint4>(mine), arrived[turn % 2]);
    }
    arrived[turn % 2].wait(turn / 2 % 2);
    return Moments::of_list<Op>(of_blocks[turn % 2], blocks);
  }
};

/// A thread's own slots in shared memory, so no barrier guards them. Only whole, aligned packs go through them.
template <class T>
struct Landing {
  uint4* slots;
  const T* row;
  int count;

  __device__ bool takes(int column) const {
    return column >= 0 && column + pack_width<T> <= count && skew_of(row + column) == 0;
  }

  __device__ void request(int slot, int column) const {
    if (takes(column)) hopper::copy_16_bytes(slots + slot * blockDim.x, row + column);
    if (!takes(column) && column < count) prefetch(row + max(column, 0));
  }

  __device__ Pack<T> collect(int slot, int column, T otherwise) const {
    if (takes(column)) return Pack<T>::load_aligned(reinterpret_cast<const T*>(slots + slot * blockDim.x));
    return Pack<T>::load_within(row, column, count, otherwise);
  }
};

extern __shared__ uint4 landing_slots[];

template <class T, class Op>
struct Visit {
  Landing<T> x, d_y;
  Share<T, Op> share;

  __device__ Visit(const Rows& rows, std::int64_t row, int piece, int packs_each)
      : x{landing_slots + threadIdx.x, static_cast<const T*>(rows.x) + row * rows.columns,
          RowSpan::count_of(rows.segments, row, rows.columns)},
        d_y{x.slots + Op::packs * blockDim.x, static_cast<const T*>(rows.d_y) + row * rows.columns, x.count},
        share(x.row, piece, threadIdx.x, blockDim.x, packs_each) {}

  __device__ void request() {
    if (share.lies_within(x.count)) {
      share.for_packs([&](int i, int column) { hopper::copy_16_bytes(x.slots + i * blockDim.x, x.row + column); });
    } else {
      share.for_packs([&](int i, int column) { x.request(i, column); });
    }
    if constexpr (Op::has_weights) share.for_packs([&](int i, int column) { d_y.request(i, column); });
  }

  __device__ void collect() {
    hopper::await_own_copies();
    if (share.lies_within(x.count)) {
      share.for_packs([&](int i, int) {
        share.x[i] = Pack<T>::load_aligned(reinterpret_cast<const T*>(x.slots + i * blockDim.x));
      });
    } else {
      share.for_packs([&](int i, int column) { share.x[i] = x.collect(i, column, T(-infinity)); });
    }
    if constexpr (Op::has_weights)
      share.for_packs([&](int i, int column) { share.d_y[i] = d_y.collect(i, column, T()); });
  }
};

#endif

template <class T, class Op>
__global__ __launch_bounds__(most_threads) void cluster_kernel([[maybe_unused]] Rows rows, [[maybe_unused]] int pieces,
                                                               [[maybe_unused]] int packs_each) {
#if __CUDA_ARCH__ >= 900
  __shared__ alignas(Exchange) unsigned char memory[sizeof(Exchange)];
  auto& exchange = *reinterpret_cast<Exchange*>(memory);
  if (threadIdx.x < 2) exchange.arrived[threadIdx.x].initialise(1);
  hopper::publish_barriers();
  hopper::sync_cluster();
  await_previous_kernel();
  const int piece = blockIdx.x % pieces;
  const int clusters = gridDim.x / pieces;
  Visit<T, Op>(rows, blockIdx.x / pieces, piece, packs_each).request();
  for (int turn = 0;; ++turn) {
    const std::int64_t row = blockIdx.x / pieces + std::int64_t{turn} * clusters;
    if (row >= rows.count) break;
    const RowTask task = RowTask::of<Op>(rows, row);
    Visit<T, Op> visit(rows, row, piece, packs_each);
    visit.collect();
    if (row + clusters < rows.count) Visit<T, Op>(rows, row + clusters, piece, packs_each).request();
    visit.share.drop_padding(task);
    const Moments all =
        exchange.pool<Op>(visit.share.moments(task).template over_lanes<Op>(warp_lanes), turn, piece, pieces);
    visit.share.finish(rows, row, all, task, threadIdx.x == 0 && piece == 0);
  }
#endif
}

}  // namespace

template <class Op>
bool queue_in_clusters(Launcher& launcher, FloatType type, const Rows& rows) {
  return with_float_type(type, [&](auto zero) {
    using T = decltype(zero);
    const auto kernel = cluster_kernel<T, Op>;
    const int packs = packs_in_row<T>(rows);
    const int pieces = std::min(ceil_div(packs, KNOB("ST", 512) * Op::packs), most_cluster_blocks);
    const int threads = threads_to_hold<Op>(packs, pieces);
    const int shared_bytes = threads * held_packs * 16;
    std::int64_t clusters = threads <= most_threads ? resident_clusters(kernel, pieces, threads, shared_bytes) : 0;
    if (clusters == 0) return false;
    if (KNOB("SR", 0)) clusters = std::max(clusters, rows.count / KNOB("SR", 0));
    launcher.launch_in_clusters(kernel, std::min(clusters, rows.count) * pieces, threads, shared_bytes, pieces, rows,
                                pieces, ceil_div(packs, pieces * threads));
    return true;
  });
}

template bool queue_in_clusters<Forward>(Launcher&, FloatType, const Rows&);
template bool queue_in_clusters<Backward>(Launcher&, FloatType, const Rows&);
template bool queue_in_clusters<CrossEntropy>(Launcher&, FloatType, const Rows&);

}  // namespace assay::kernels::rows
