#pragma once

#include "kernels/common/hopper.cuh"
#include "kernels/select/radix_digits.cuh"

namespace assay::kernels {

/// In shared memory: a count of digits by all the blocks of a cluster, which may be taken round after round. Each block
/// sends its running totals straight to the others. Rounds take two sets of buffers in turn, since a block may be one
/// round ahead of another, but no more.
class ClusterHistogram {
 public:
  /// The digit at which the running total reaches a rank.
  struct Crossing {
    int digit;
    int reaching;          ///< The total up to and with it. Exact below 65,535, and otherwise no less than that
    int reaching_earlier;  ///< The part of that from the blocks before this one
    int own_before;        ///< This block's total before the digit
  };

  /// The whole block calls these two, in this order and with a barrier between them.
  __device__ void open() {
    if (threadIdx.x < 2) arrived_[threadIdx.x].initialise(1);
    hopper::fence_barrier_init();
    hopper::cluster_arrive_relaxed();
    if (threadIdx.x < digits) counts_[0][threadIdx.x] = 0;
  }
  __device__ void await_opening() { hopper::cluster_wait(); }

  /// Counting the others in a spare place costs less than a branch.
  __device__ void count_if(bool condition, int round, unsigned digit) {
    atomicAdd(&counts_[round % 2][condition ? digit : digits], 1);
  }

  /// Ends a round. Every block calls it, with a warp for each of at least two blocks. Its totals start at `own_before`.
  __device__ Crossing find_crossing(int round, int own_before, int wanted, int rank, int blocks) {
    const int turn = round % 2;
    const int lane = threadIdx.x % warp_lanes;
    if (threadIdx.x == 0) arrived_[turn].arrive_expect_tx(blocks * sizeof totals_[0][0]);
    __syncthreads();
    if (threadIdx.x / warp_lanes < blocks) {
      arrived_[turn].send_to_block(threadIdx.x / warp_lanes, &totals_[turn][rank][lane * digits_each],
                                   running_totals(counts_[turn] + lane * digits_each, own_before));
    }
    int total = wanted;
    if (threadIdx.x < digits) counts_[1 - turn][threadIdx.x] = 0;
    arrived_[turn].wait(round / 2 % 2);
    if (threadIdx.x < digits) {
      total = 0;
#pragma unroll
      for (int block = 0; block < max_cluster_blocks; ++block)
        total += block < blocks ? totals_[turn][block][threadIdx.x] : 0;
    }
    const int digit = __syncthreads_count(total < wanted);
    const int of_block = lane < blocks ? totals_[turn][lane][digit] : 0;
    return {digit, sum_lanes(of_block), sum_lanes(lane < rank ? of_block : 0),
            digit == 0 ? own_before : totals_[turn][rank][digit - 1]};
  }

 private:
  static constexpr int digits_each = digits / warp_lanes;

  /// A lane's, in 16 bits each. The whole warp calls it.
  __device__ static uint4 running_totals(const int* counts, int start) {
    const Pack<int> halves[]{Pack<int>::load_aligned(counts), Pack<int>::load_aligned(counts + digits_each / 2)};
    int sums[digits_each];
#pragma unroll
    for (int i = 0; i < digits_each; ++i) sums[i] = halves[i / 4][i % 4] + (i > 0 ? sums[i - 1] : 0);
    start += scan_lanes(sums[digits_each - 1]) - sums[digits_each - 1];
    Pack<std::uint16_t> totals;
#pragma unroll
    for (int i = 0; i < digits_each; ++i) totals.set(i, min(start + sums[i], UINT16_MAX));
    return same_bits<uint4>(totals);
  }

  alignas(16) int counts_[2][digits + pack_width<int>];
  alignas(16) std::uint16_t totals_[2][max_cluster_blocks][digits];
  hopper::Barrier arrived_[2];
};

}  // namespace assay::kernels
