// The product on Hopper's 1-bit wgmma, which can only AND:  a . b = k - 2 ones(a) - 2 ones(b) + 4 ones(a and b).
//
// A persistent, warp-specialised kernel. The producer warp fills a ring of operand stages by TMA. Two consumer
// warpgroups multiply, then drop their counts into shared memory in 16 bits and go straight on to the next tile. Three
// epilogue warps turn those counts into results and store them meanwhile. The consumers store the last tile themselves.

#include <algorithm>

#include "kernels/binary/tile_writers.cuh"
#include "kernels/binary/tuning.hpp"
#include "kernels/common/hopper.cuh"
#include "kernels/common/tensor_map.cuh"

namespace assay::kernels::binary {
namespace {

using namespace hopper;

constexpr int tile_rows = 128;
constexpr int step_bytes = 128;  // The width of the swizzle
constexpr int stages = tuning.pipeline_stages;
constexpr int cluster_blocks = 2;  ///< One above the other. Each loads its part of their common `b` for all
constexpr int half_rows = 64;      ///< What one warpgroup multiplies
constexpr int consumer_warps = 8;
constexpr int epilogue_warps = 3;  ///< With the producer warp, all that there are registers for
constexpr int threads = (consumer_warps + epilogue_warps + 1) * warp_lanes;

struct Shared {
  std::uint8_t a[stages][tile_rows * step_bytes];
  std::uint8_t b[stages][tile_columns * step_bytes];
  std::uint16_t counts[tile_rows][tile_columns + 8];                // The padding puts eight rows in different banks
  alignas(16) int terms[epilogue_warps][tile_rows + tile_columns];  // Each warp's own copy
  Barrier full_barriers[stages], empty_barriers[stages];
  Barrier counted[2], stored[2], last_terms;
};

constexpr int shared_bytes = sizeof(Shared) + swizzle_alignment;
static_assert(shared_bytes <= wgmma_shared_bytes);

struct Work {
  CUtensorMap a, b;
  Product product;
  const int* ones;  ///< Null if there was no survey
  bool operands_are_copies;
  int cycles_per_row;
};

/// Calls `body(first_row, first_column, is_last)` for each of this block's tiles. Clusters go down a band of rows
/// before they go across, so that the tiles in progress share their operands in L2.
template <class Body>
__device__ void for_each_tile(const Work& work, Body body) {
  constexpr unsigned band = tuning.band_clusters;
  const unsigned down = ceil_div(work.product.m, cluster_blocks * tile_rows);
  const unsigned across = ceil_div(work.product.n, tile_columns);
  for (unsigned tile = blockIdx.x / cluster_blocks; tile < down * across; tile += gridDim.x / cluster_blocks) {
    const unsigned top = tile / (band * across) * band;
    const unsigned height = min(band, down - top);
    const unsigned within = tile - top * across;
    body(((top + within % height) * cluster_blocks + blockIdx.x % cluster_blocks) * tile_rows,
         within / height * tile_columns, tile + gridDim.x / cluster_blocks >= down * across);
  }
}

__host__ __device__ int steps_of(const Product& product) {
  return ceil_div(product.words * static_cast<int>(sizeof(Word)), step_bytes);
}

__device__ void produce(const Work& work, Shared& shared) {
  constexpr int part_rows = tile_columns / cluster_blocks;
  const int part = blockIdx.x % cluster_blocks * part_rows;
  if (work.operands_are_copies || work.ones == nullptr) grid_dependency_sync();
  RingPosition<stages> ring;
  for_each_tile(work, [&](int first_row, int first_column, bool) {
    for (int step = 0; step < steps_of(work.product); ++step, ring.advance()) {
      Barrier& full = shared.full_barriers[ring.stage];
      shared.empty_barriers[ring.stage].wait(ring.parity ^ 1);
      full.arrive_expect_tx(sizeof shared.a[0] + sizeof shared.b[0]);
      tma_load(shared.a[ring.stage], work.a, step * step_bytes, first_row, full);
      tma_load_multicast(shared.b[ring.stage] + part * step_bytes, work.b, step * step_bytes, first_column + part, full,
                         (1 << cluster_blocks) - 1);
    }
  });
}

constexpr int rows_together = 4;

template <class Writer>
__device__ Writer writer_for(const Product& product, int first_column, const int* terms) {
  return {product,
          {first_column, min(product.n - first_column, tile_columns), terms + tile_rows},
          static_cast<int>(threadIdx.x % warp_lanes)};
}

template <class Writer>
__device__ void write_rows(const Writer& writer, const Shared& shared, const int* terms, int first_row, int row,
                           int rows) {
  typename Writer::Counts counts[rows_together];
  const int4 four_terms = *reinterpret_cast<const int4*>(terms + row);
  const int row_terms[rows_together]{four_terms.x, four_terms.y, four_terms.z, four_terms.w};
#pragma unroll
  for (int i = 0; i < rows_together; ++i) counts[i] = writer.read(shared.counts[row + i], first_row + row + i);
#pragma unroll
  for (int i = 0; i < rows_together; ++i) writer.write(counts[i], first_row + row + i, row_terms[i], row + i < rows);
}

template <class Writer>
__device__ void consume(const Work& work, Shared& shared, int warp) {
  constexpr int wgmma_bytes = 32;
  const int lane = threadIdx.x % warp_lanes;
  const int half = warp / 4;
  const auto release = [&](int stage) {
    if (lane < cluster_blocks) shared.empty_barriers[stage].arrive_in_block(lane);
  };
  RingPosition<stages> ring;
  int parity = 0;
  int sums[128] = {};
  int2 last_tile{};
  for_each_tile(work, [&](int first_row, int first_column, bool) {
    last_tile = {first_row, first_column};
    int previous = 0;
    for (int step = 0; step < steps_of(work.product); ++step, ring.advance()) {
      const std::uint64_t a = matrix_descriptor(shared.a[ring.stage] + half * half_rows * step_bytes);
      const std::uint64_t b = matrix_descriptor(shared.b[ring.stage]);
      shared.full_barriers[ring.stage].wait(ring.parity);
      wgmma_fence();
#pragma unroll
      for (int offset = 0; offset < step_bytes; offset += wgmma_bytes) {
        and_popcount_64x256(sums, a + offset / 16, b + offset / 16, step > 0 || offset > 0);
      }
      wgmma_commit();
      wgmma_wait<1>();
      if (step > 0) release(previous);
      previous = ring.stage;
    }
    shared.stored[half].wait(parity ^= 1);
    wgmma_wait<0>();
    pin(sums);
    release(previous);

    const auto pair = [&](int i) { return __byte_perm(sums[i], sums[i + 1], 0x5410); };
    std::uint16_t* row = &shared.counts[warp * 16 + lane % 16][lane / 16 * 8];
#pragma unroll
    for (int i = 0; i < 128; i += 8) stmatrix_x4(row + 2 * i, {pair(i), pair(i + 2), pair(i + 4), pair(i + 6)});
    shared.counted[half].arrive();
  });

  // With no tile to go on to, each warp writes its own rows of the last.
  grid_dependency_sync();
  __syncwarp();
  shared.last_terms.wait(0);
  const auto writer = writer_for<Writer>(work.product, last_tile.y, shared.terms[0]);
#pragma unroll 2
  for (int row = warp * 16; row < warp * 16 + 16; row += rows_together)
    write_rows(writer, shared, shared.terms[0], last_tile.x, row, work.product.m - last_tile.x);
}

/// With one short tile, the epilogue warps are idle and no stage is reused. So they can do the survey's work.
__device__ void count_ones_in_stages(const Work& work, Shared& shared, int rank) {
  constexpr int counters = epilogue_warps * warp_lanes;
  constexpr int rows_each = (tile_rows + tile_columns) / counters;
  constexpr int row_packs = step_bytes / sizeof(uint4);
  static_assert(rows_each * counters == tile_rows + tile_columns && tuning.max_steps_without_survey <= stages);
  int ones[rows_each] = {};
  for (int stage = 0; stage < steps_of(work.product); ++stage) {
    shared.full_barriers[stage].wait(0);
#pragma unroll
    for (int i = 0; i < rows_each; ++i) {
      const int row = i * counters + rank;
      const auto* packs = reinterpret_cast<const uint4*>(
          row < tile_rows ? &shared.a[stage][row * step_bytes] : &shared.b[stage][(row - tile_rows) * step_bytes]);
#pragma unroll
      for (int j = 0; j < row_packs; ++j) {
        const uint4 words = packs[j ^ rank % row_packs];  // Neighbouring lanes keep to different banks
        // A full adder makes two words of three, since the population count is the slow instruction.
        const Word carries = (words.x & words.y) | (words.z & (words.x | words.y));
        ones[i] += __popc(words.x ^ words.y ^ words.z) + 2 * __popc(carries) + __popc(words.w);
      }
    }
  }
#pragma unroll
  for (int i = 0; i < rows_each; ++i) {
    const int row = i * counters + rank;
    shared.terms[0][row] = (row < tile_rows ? work.product.k : 0) - 2 * ones[i];
  }
  shared.last_terms.arrive();
}

/// Without a survey the operands are still in memory. They can come to L2 while the barriers and tensor maps get ready.
__device__ void prefetch_operands(const Product& product) {
  const unsigned row = blockIdx.x * threads + threadIdx.x;
  if (row >= product.m + product.n) return;
  const Word* words = row < product.m ? product.a + row * product.words : product.b + (row - product.m) * product.words;
  for (int word = 0; word < product.words; word += step_bytes / sizeof(Word)) kernels::prefetch(words + word);
}

template <class Writer>
__device__ void run_epilogue(const Work& work, Shared& shared, int warp) {
  const Product& product = work.product;
  const int lane = threadIdx.x % warp_lanes;
  int* terms = shared.terms[warp];
  grid_dependency_sync();
  int parity = 0;
  for_each_tile(work, [&](int first_row, int first_column, bool is_last) {
    const int rows = product.m - first_row;
    __syncwarp();
#pragma unroll
    for (int i = 0; i < tile_rows + tile_columns; i += warp_lanes) {
      const int row = min(first_row + i + lane, product.m - 1);
      const int column = min(first_column + i - tile_rows + lane, product.n - 1);
      terms[i + lane] =
          i < tile_rows ? product.k - 2 * __ldcg(work.ones + row) : -2 * __ldcg(work.ones + product.m + column);
    }
    __syncwarp();
    if (is_last) {
      if (warp == 0) shared.last_terms.arrive();
      return;
    }
    const auto writer = writer_for<Writer>(product, first_column, terms);

    int row = warp * rows_together;
    for (int half = 0; half < 2; ++half) {
      shared.counted[half].wait(parity);
      unsigned due = clock();
      for (; row < min(rows, (half + 1) * half_rows); row += epilogue_warps * rows_together) {
        write_rows(writer, shared, terms, first_row, row, rows);
        due += rows_together * work.cycles_per_row;
        while (static_cast<int>(static_cast<unsigned>(clock()) - due) < 0) {
        }
      }
      shared.stored[half].arrive();
    }
    parity ^= 1;
  });
}

template <class Writer>
__global__ void __cluster_dims__(cluster_blocks, 1, 1) __launch_bounds__(threads, 1)
    wgmma_kernel(const __grid_constant__ Work work) {
  extern __shared__ std::uint8_t memory[];
  Shared& shared = *reinterpret_cast<Shared*>(memory + -shared_address(memory) % swizzle_alignment);
  const int warp = __shfl_sync(whole_warp, threadIdx.x / warp_lanes, 0);  // Tells the compiler that warps branch as one
  if (work.ones == nullptr) prefetch_operands(work.product);
  if (threadIdx.x == 0) {
    prefetch(work.a);
    prefetch(work.b);
    for (Barrier& barrier : shared.full_barriers) barrier.initialise(1);
    for (Barrier& barrier : shared.empty_barriers) barrier.initialise(cluster_blocks * consumer_warps);
    for (Barrier& barrier : shared.counted) barrier.initialise(warpgroup_threads);
    for (Barrier& barrier : shared.stored) barrier.initialise(epilogue_warps * warp_lanes);
    shared.last_terms.initialise((work.ones == nullptr ? epilogue_warps : 1) * warp_lanes);
    fence_barrier_init();
  }
  cluster_sync();

  if (warp < consumer_warps) {
    consume<Writer>(work, shared, warp);
  } else if (warp < consumer_warps + epilogue_warps && work.ones == nullptr) {
    count_ones_in_stages(work, shared, threadIdx.x - consumer_warps * warp_lanes);
  } else if (warp < consumer_warps + epilogue_warps) {
    run_epilogue<Writer>(work, shared, warp - consumer_warps);
  } else if (threadIdx.x % warp_lanes == 0) {
    produce(work, shared);
  }
  cluster_sync();  // A block's barriers must outlast its neighbour's arrivals
}

/// Stores in a burst fill the memory system's queues, and the operands' loads then wait behind them. So a warp spreads
/// its rows over most of the time that the next tile takes anyway.
int cycles_per_row(const Product& product) {
  return product.bits ? 0 : tuning.store_cycles_per_row + tuning.store_cycles_per_step * steps_of(product);
}

}  // namespace

void multiply_by_wgmma(const Product& product, const WgmmaScratch& scratch, Launcher& launcher) {
  const bool copied_a = !rows_are_aligned(product.a, product.words);
  const bool copied_b = !rows_are_aligned(product.b, product.words);
  const auto map = [&](const Word* matrix, int rows, const Word* copy, int box_rows) {
    const ByteMatrix bytes{copy ? copy : matrix, static_cast<std::uint64_t>(rows),
                           (copy ? scratch.pitch : product.words) * sizeof(Word)};
    return swizzled_tensor_map(bytes, box_rows, launcher);
  };
  const std::int64_t tiles =
      std::int64_t{ceil_div(product.m, cluster_blocks * tile_rows)} * ceil_div(product.n, tile_columns);
  const std::int64_t clusters = std::min<std::int64_t>(tiles, launcher.multiprocessors() / cluster_blocks);
  const bool surveys = tiles > clusters || copied_a || copied_b || steps_of(product) > tuning.max_steps_without_survey;
  const Work work{
      .a = map(product.a, product.m, copied_a ? scratch.copies : nullptr, tile_rows),
      .b = map(product.b, product.n, copied_b ? scratch.copies + std::int64_t{product.m} * scratch.pitch : nullptr,
               tile_columns / cluster_blocks),
      .product = product,
      .ones = surveys ? scratch.ones : nullptr,
      .operands_are_copies = copied_a || copied_b,
      .cycles_per_row = cycles_per_row(product)};

  auto* kernel = wgmma_kernel<ElementWriter>;
  if (product.n % 4 == 0 && reinterpret_cast<std::uintptr_t>(product.c) % 16 == 0) kernel = wgmma_kernel<VectorWriter>;
  if (product.bits) kernel = wgmma_kernel<SignWriter>;
  if (surveys) survey_rows(product, scratch, launcher);
  launcher.launch_with_shared(kernel, clusters * cluster_blocks, threads, shared_bytes, work);
}

}  // namespace assay::kernels::binary
