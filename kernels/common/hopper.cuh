#pragma once

// Hopper's asynchronous instructions. Those for wgmma need a file that is built for sm_90a. Inline PTX stands only
// where the `cuda::ptx` of CUDA 12.4 lacks the instruction, as it does for TMA.

#include <cuda.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <cuda/ptx>

#include "kernels/common/divisor.cuh"
#include "kernels/common/launch.cuh"

namespace assay::kernels::hopper {

inline constexpr int warpgroup_threads = 128;
inline constexpr int swizzle_alignment = 1024;

__device__ inline unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

/// An mbarrier. A phase ends when all its arrivals, and all the bytes that they announced, are in.
class Barrier {
 public:
  __device__ void initialise(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals));
  }

  __device__ void arrive() { cuda::ptx::mbarrier_arrive(&state_); }

  __device__ void arrive_expect_tx(int bytes) {
    cuda::ptx::mbarrier_arrive_expect_tx(cuda::ptx::sem_release, cuda::ptx::scope_cta, cuda::ptx::space_shared, &state_,
                                         bytes);
  }

  /// At the same barrier in another block of the cluster, without the cluster-wide fence of `cuda::ptx`'s form.
  __device__ void arrive_in_block(int rank) {
    asm volatile(
        "{.reg .b32 there; mapa.shared::cluster.u32 there, %0, %1; mbarrier.arrive.shared::cluster.b64 _, [there];}" ::
            "r"(shared_address(this)),
        "r"(rank)
        : "memory");
  }

  /// Until the phase of this parity has ended. The one before the first counts as ended, with parity 1.
  __device__ void wait(int parity) {
    while (!cuda::ptx::mbarrier_try_wait_parity(&state_, parity)) {
    }
  }

  /// Stores to the same place in another block of the cluster, and counts the bytes at that block's copy of this
  /// barrier.
  __device__ void send_to_block([[maybe_unused]] int rank, [[maybe_unused]] void* target,
                                [[maybe_unused]] uint4 value) {
#if __CUDA_ARCH__ >= 900
    const std::uint32_t words[]{value.x, value.y, value.z, value.w};
    cuda::ptx::st_async(static_cast<std::uint32_t*>(__cluster_map_shared_rank(target, rank)), words,
                        static_cast<std::uint64_t*>(__cluster_map_shared_rank(&state_, rank)));
#endif
  }

 private:
  std::uint64_t state_;
};

/// A place in a ring of buffers, with the parity of its barriers' current phase.
template <int stages>
struct RingPosition {
  int stage = 0;
  int parity = 0;

  __device__ void advance() {
    stage = stage + 1 == stages ? 0 : stage + 1;
    parity ^= stage == 0;
  }
};

__device__ inline void fence_barrier_init() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }
__device__ inline void cluster_sync() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }

/// The two halves of `cluster_sync`. They order no memory but the barriers that were published before.
__device__ inline void cluster_arrive_relaxed() { asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory"); }
__device__ inline void cluster_wait() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

/// `__clusterIdx` divides in f32, which goes wrong in a grid of millions of blocks.
__device__ inline int cluster_number(const BasicDivisor<int>& cluster_blocks) {
  return cluster_blocks.divide(blockIdx.x).quotient;
}

/// In shared memory: each block of a cluster sends one letter of 16 bytes straight into the others'.
template <class Letter>
class ClusterMail {
 public:
  /// The whole block calls these two, in this order and with a barrier between them, before any block sends.
  __device__ void open() {
    if (threadIdx.x == 0) arrived_.initialise(1);
    fence_barrier_init();
    cluster_arrive_relaxed();
  }
  __device__ void await_opening() { cluster_wait(); }

  /// The block's first warp calls it. A cluster of one may not send.
  __device__ void send_to_all(const Letter& letter, int rank, int blocks) {
    static_assert(sizeof(Letter) == sizeof(uint4));
    uint4 bits;
    memcpy(&bits, &letter, sizeof bits);
    if (threadIdx.x == 0) arrived_.arrive_expect_tx(blocks * sizeof letter);
    if (threadIdx.x < blocks) arrived_.send_to_block(threadIdx.x, letters_ + rank, bits);
  }

  /// By rank. Every block must wait for them, since none may end while letters are on their way to it.
  __device__ const Letter* receive() {
    arrived_.wait(0);
    return reinterpret_cast<const Letter*>(letters_);
  }

 private:
  uint4 letters_[max_cluster_blocks];
  Barrier arrived_;
};

__device__ inline void prefetch(const CUtensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

/// Copies the map's box at (column, row), with zeros outside the tensor, and counts its bytes at `barrier`.
__device__ inline void tma_load(void* target, const CUtensorMap& map, int column, int row, Barrier& barrier) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];" ::"r"(
          shared_address(target)),
      "l"(&map), "r"(column), "r"(row), "r"(shared_address(&barrier))
      : "memory");
}

/// The same, to the same place and barrier in each block of the mask.
__device__ inline void tma_load_multicast(void* target, const CUtensorMap& map, int column, int row, Barrier& barrier,
                                          std::uint16_t blocks) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
      " [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(shared_address(target)),
      "l"(&map), "r"(column), "r"(row), "r"(shared_address(&barrier)), "h"(blocks)
      : "memory");
}

/// Four 8x8 matrices of 16-bit values. Each lane gives its fragments, and the address of one of the 32 rows.
__device__ inline void stmatrix_x4(void* row, uint4 fragments) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(shared_address(row)),
               "r"(fragments.x), "r"(fragments.y), "r"(fragments.z), "r"(fragments.w)
               : "memory");
}

/// Describes to wgmma a tile that TMA swizzled over rows of 128 bytes. A transposed tile that is wider than that is
/// made of boxes, which lie `box_bytes` apart.
__device__ inline std::uint64_t matrix_descriptor(const void* start, std::uint64_t box_bytes = 16) {
  constexpr std::uint64_t eight_rows = 8 * 128 / 16;
  constexpr std::uint64_t swizzle = 1;
  return (shared_address(start) & 0x3FFFF) / 16 | box_bytes / 16 << 16 | eight_rows << 32 | swizzle << 62;
}

__device__ inline void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int still_running>
__device__ void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(still_running) : "memory");
}

/// Keeps the compiler from reading accumulators before the wait that precedes this.
template <int count>
__device__ void pin(int (&registers)[count]) {
#pragma unroll
  for (int& value : registers) asm volatile("" : "+r"(value)::"memory");
}

template <int count>
__device__ void pin(float (&registers)[count]) {
#pragma unroll
  for (float& value : registers) asm volatile("" : "+f"(value)::"memory");
}

/// A whole warpgroup calls them, for its threads to have that many.
template <int count>
__device__ void take_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(count));
}

template <int count>
__device__ void give_up_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(count));
}

#define ASSAY_4_REGISTERS(as, i) as(sums[i]), as(sums[i + 1]), as(sums[i + 2]), as(sums[i + 3])
#define ASSAY_16_REGISTERS(as, i) \
  ASSAY_4_REGISTERS(as, i), ASSAY_4_REGISTERS(as, i + 4), ASSAY_4_REGISTERS(as, i + 8), ASSAY_4_REGISTERS(as, i + 12)
#define ASSAY_64_REGISTERS(as, i)                                                            \
  ASSAY_16_REGISTERS(as, i), ASSAY_16_REGISTERS(as, i + 16), ASSAY_16_REGISTERS(as, i + 32), \
      ASSAY_16_REGISTERS(as, i + 48)
#define ASSAY_128_REGISTERS(as) ASSAY_64_REGISTERS(as, 0), ASSAY_64_REGISTERS(as, 64)
#define ASSAY_16_OPERANDS "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15"
#define ASSAY_32_OPERANDS ASSAY_16_OPERANDS ",%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define ASSAY_48_OPERANDS ASSAY_32_OPERANDS ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47"
#define ASSAY_64_OPERANDS ASSAY_48_OPERANDS ",%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define ASSAY_80_OPERANDS ASSAY_64_OPERANDS ",%64,%65,%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79"
#define ASSAY_96_OPERANDS ASSAY_80_OPERANDS ",%80,%81,%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95"
#define ASSAY_112_OPERANDS \
  ASSAY_96_OPERANDS ",%96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111"
#define ASSAY_128_OPERANDS \
  ASSAY_112_OPERANDS ",%112,%113,%114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127"

/// popcount(a and b) for 64 rows against 256, over 256 bits. sums[4j + 2h + i] is for row 16 warp + 8h + lane / 4 and
/// column 8j + 2 (lane % 4) + i.
__device__ inline void and_popcount_64x256(int (&sums)[128], std::uint64_t a, std::uint64_t b, bool accumulate) {
  asm volatile(
      "{.reg .pred p; setp.ne.u32 p, %130, 0; "
      "wgmma.mma_async.sync.aligned.m64n256k256.s32.b1.b1.and.popc {" ASSAY_128_OPERANDS "}, %128, %129, p;}"
      : ASSAY_128_REGISTERS("+r")
      : "l"(a), "l"(b), "r"(unsigned{accumulate}));
}

#define ASSAY_WGMMA_OF_WIDTH(type, width, operands)                                                                \
  if constexpr (columns == width) {                                                                                \
    asm volatile("{.reg .pred p; setp.ne.u32 p, %130, 0; wgmma.mma_async.sync.aligned.m64n" #width "k16.f32." type \
                 "." type " {" operands "}, %128, %129, p, 1, 1, %131, %131;}"                                     \
                 : ASSAY_128_REGISTERS("+f")                                                                       \
                 : "l"(a), "l"(b), "r"(unsigned{accumulate}), "n"(int{transposed}));                               \
  }
#define ASSAY_WGMMA_OF_ANY_WIDTH(type)                \
  ASSAY_WGMMA_OF_WIDTH(type, 32, ASSAY_16_OPERANDS)   \
  ASSAY_WGMMA_OF_WIDTH(type, 64, ASSAY_32_OPERANDS)   \
  ASSAY_WGMMA_OF_WIDTH(type, 96, ASSAY_48_OPERANDS)   \
  ASSAY_WGMMA_OF_WIDTH(type, 128, ASSAY_64_OPERANDS)  \
  ASSAY_WGMMA_OF_WIDTH(type, 160, ASSAY_80_OPERANDS)  \
  ASSAY_WGMMA_OF_WIDTH(type, 192, ASSAY_96_OPERANDS)  \
  ASSAY_WGMMA_OF_WIDTH(type, 224, ASSAY_112_OPERANDS) \
  ASSAY_WGMMA_OF_WIDTH(type, 256, ASSAY_128_OPERANDS)

/// The same layout for 16 terms of a 16-bit float type, and a multiple of 32 columns. If they are `transposed`, both
/// tiles have a row for each term.
template <class T, int columns, bool transposed>
__device__ void multiply_64_rows(float (&sums)[128], std::uint64_t a, std::uint64_t b, bool accumulate) {
  static_assert(columns % 32 == 0 && columns <= 256);
  if constexpr (std::is_same_v<T, __half>) {
    ASSAY_WGMMA_OF_ANY_WIDTH("f16")
  } else {
    ASSAY_WGMMA_OF_ANY_WIDTH("bf16")
  }
}

}  // namespace assay::kernels::hopper
