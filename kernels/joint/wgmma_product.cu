// The 16-bit products on Hopper, in a persistent, warp-specialised kernel. One thread fills a ring of operand stages by
// TMA, and two warpgroups each multiply 64 rows by up to 256 columns. Two blocks, one above the other, share their b.

#include "kernels/common/hopper.cuh"
#include "kernels/common/tensor_map.cuh"
#include "kernels/joint/epilogues.cuh"

namespace assay::kernels::joint {
namespace {

using namespace hopper;

constexpr int box_side = 64;  ///< 128 bytes, the width of the swizzle
constexpr int box_bytes = box_side * box_side * 2;
constexpr int consumers = 2;
constexpr int block_rows = consumers * box_side;
constexpr int max_columns = 256;
constexpr int wgmma_terms = 16;
constexpr int stages = 4;
constexpr int cluster_blocks = 2;
constexpr int threads = (consumers + 1) * warpgroup_threads;

using Tile = Fragment<2, max_columns / 32, 4>;
using Ring = RingPosition<stages>;

struct Shared {
  std::uint8_t a[stages][consumers][box_bytes];
  std::uint8_t b[stages][max_columns / box_side][box_bytes];
  Barrier full[stages], empty[stages];
};

constexpr int shared_bytes = sizeof(Shared) + swizzle_alignment;

struct Work {
  CUtensorMap a, b;
  Product product;
  Tiling tiling;
};

template <class Epilogue, class Body>
__device__ void for_each_strip(const Work& work, Body body) {
  work.tiling.for_each_strip<Epilogue>(work.product, blockIdx.x / cluster_blocks, [&](Strip strip) {
    strip.first_row += blockIdx.x % cluster_blocks * block_rows;
    body(strip);
  });
}

template <bool transposed>
__device__ void load_stage(const Work& work, Shared& shared, int stage, int row, int column, int boxes, int term) {
  const auto byte_of = [=](int index) { return 2 * (transposed ? index : term); };
  const auto row_of = [=](int index) { return transposed ? term : index; };
  Barrier& full = shared.full[stage];
  full.arrive_expect_tx((consumers + boxes) * box_bytes);
  for (int i = 0; i < consumers; ++i)
    tma_load(shared.a[stage][i], work.a, byte_of(row + i * box_side), row_of(row + i * box_side), full);
  for (int i = blockIdx.x % cluster_blocks; i < boxes; i += cluster_blocks) {
    tma_load_multicast(shared.b[stage][i], work.b, byte_of(column + i * box_side), row_of(column + i * box_side), full,
                       (1 << cluster_blocks) - 1);
  }
}

template <class Epilogue>
__device__ void produce(const Work& work, Shared& shared) {
  Ring ring;
  for_each_strip<Epilogue>(work, [&](const Strip& strip) {
    for (int column = strip.first_column; column < strip.end_column; column += work.tiling.tile_columns) {
      const int boxes = ceil_div(min(work.tiling.tile_columns, strip.end_column - column), box_side);
      for (int term = strip.first_term; term < strip.end_term; term += box_side, ring.advance()) {
        shared.empty[ring.stage].wait(ring.parity ^ 1);
        load_stage<Epilogue::sums_over_cells>(work, shared, ring.stage, strip.first_row, column, boxes, term);
      }
    }
  });
}

template <class T, bool transposed, int columns>
__device__ void multiply(Tile& tile, int terms, Shared& shared, Ring& ring, int consumer) {
  constexpr int descriptor_step = wgmma_terms * 2 * (transposed ? box_side : 1) / 16;
  const auto release = [&](int stage) {
    if (const int lane = threadIdx.x % warp_lanes; lane < cluster_blocks) shared.empty[stage].arrive_in_block(lane);
  };
  int previous = 0;
  for (int done = 0; done < terms; done += box_side, ring.advance()) {
    const std::uint64_t a = matrix_descriptor(shared.a[ring.stage][consumer], box_bytes);
    const std::uint64_t b = matrix_descriptor(shared.b[ring.stage], box_bytes);
    shared.full[ring.stage].wait(ring.parity);
    const auto issue = [&](int count) {
      wgmma_fence();
#pragma unroll
      for (int i = 0; i < count; ++i) {
        multiply_64_rows<T, columns, transposed>(tile.sums, a + i * descriptor_step, b + i * descriptor_step,
                                                 done > 0 || i > 0);
      }
      wgmma_commit();
    };
    // The bias makes a last step of one column after the usual sizes.
    !transposed&& terms - done <= wgmma_terms ? issue(1) : issue(box_side / wgmma_terms);
    wgmma_wait<1>();
    if (done > 0) release(previous);
    previous = ring.stage;
  }
  wgmma_wait<0>();
  pin(tile.sums);
  release(previous);
}

/// The instruction's width is part of its name.
template <class T, bool transposed, int columns = max_columns>
__device__ void multiply_narrowest(Tile& tile, int terms, Shared& shared, Ring& ring, int consumer) {
  if constexpr (constexpr int fewer = columns - Matrix::column_multiple; fewer > 0) {
    if (tile.end_column - tile.first_column <= fewer)
      return multiply_narrowest<T, transposed, fewer>(tile, terms, shared, ring, consumer);
  }
  multiply<T, transposed, columns>(tile, terms, shared, ring, consumer);
}

template <class T, class Epilogue>
__device__ void consume(const Work& work, const Epilogue& epilogue, Shared& shared, int warp) {
  Ring ring;
  Tile tile{};
  for_each_strip<Epilogue>(work, [&](const Strip& strip) {
    const int first_row = strip.first_row + warp * 16 + threadIdx.x % warp_lanes / 4;
    compute_strip<T>(epilogue, work.product.chunk, strip, work.tiling.tile_columns, first_row, 8, tile,
                     [&](Tile& next) {
                       multiply_narrowest<T, Epilogue::sums_over_cells>(next, strip.end_term - strip.first_term, shared,
                                                                        ring, warp / 4);
                     });
  });
}

template <class T, class Epilogue>
__global__ void __cluster_dims__(cluster_blocks, 1, 1) __launch_bounds__(threads, 1)
    wgmma_kernel(const __grid_constant__ Work work, const __grid_constant__ Epilogue epilogue) {
  constexpr int consumer_warps = consumers * warpgroup_threads / warp_lanes;
  extern __shared__ std::uint8_t memory[];
  Shared& shared = *reinterpret_cast<Shared*>(memory + -shared_address(memory) % swizzle_alignment);
  const int warp = __shfl_sync(whole_warp, threadIdx.x / warp_lanes, 0);  // Tells the compiler that warps branch as one
  if (threadIdx.x == 0) {
    prefetch(work.a);
    prefetch(work.b);
    for (Barrier& barrier : shared.full) barrier.initialise(1);
    for (Barrier& barrier : shared.empty) barrier.initialise(cluster_blocks * consumer_warps);
    fence_barrier_init();
  }
  cluster_sync();
  grid_dependency_sync();
  if (warp < consumer_warps) {
    take_registers<232>();
    consume<T>(work, epilogue, shared, warp);
  } else {
    give_up_registers<40>();
    if (threadIdx.x == consumers * warpgroup_threads) produce<Epilogue>(work, shared);
  }
  __syncwarp();
  cluster_sync();  // A block's barriers must outlast its neighbour's arrivals
}

}  // namespace

bool has_wgmma() { return compute_capability() == 90 && shared_memory_limit() >= shared_bytes; }

TileShape wgmma_tiles() {
  return {cluster_blocks * block_rows, max_columns, Launcher::multiprocessors() / cluster_blocks};
}

template <class Epilogue>
void multiply_by_wgmma(const Product& product, const Epilogue& epilogue, Launcher& launcher) {
  const auto map = [&](const Matrix& matrix) {
    const auto bytes = [](int elements) { return static_cast<std::uint64_t>(elements) * 2; };
    return swizzled_tensor_map(
        {matrix.data, static_cast<std::uint64_t>(matrix.rows), bytes(matrix.columns), bytes(matrix.pitch())}, box_side,
        launcher);
  };
  const Work work{map(product.a), map(product.b), product, Tiling::of<Epilogue>(product, wgmma_tiles())};
  launcher.launch_with_shared(
      product.type == FloatType::f16 ? wgmma_kernel<__half, Epilogue> : wgmma_kernel<__nv_bfloat16, Epilogue>,
      work.tiling.workers * cluster_blocks, threads, shared_bytes, work, epilogue);
}

template void multiply_by_wgmma(const Product&, const ToRowTerms&, Launcher&);
template void multiply_by_wgmma(const Product&, const ToLogitsGradient&, Launcher&);
template void multiply_by_wgmma(const Product&, const ToActivationsGradient&, Launcher&);
template void multiply_by_wgmma(const Product&, const ToWeightSums&, Launcher&);

}  // namespace assay::kernels::joint
