// The products on any card. A block takes a tile of 128 by 128, and fetches the next step's operands into registers
// while it multiplies the current ones from shared memory.

#include "kernels/joint/epilogues.cuh"

namespace assay::kernels::joint {
namespace {

constexpr int threads = 256;
constexpr int side = 128;
constexpr int blocks_per_sm = 2;

template <class T>
constexpr int step_terms = 4 * pack_width<T>;

/// A thread's part of one operand's step. An operand that is `transposed` has a row for each term.
template <class T, bool transposed>
struct Fetched {
  static constexpr int n = pack_width<T>;
  static constexpr int count = side * step_terms<T> / n / threads;

  Pack<T> packs[count];

  /// Calls `body(pack, index, term)` with the place of each pack's first element in the step.
  template <class Body>
  __device__ void for_packs(Body body) {
    constexpr int in_row = (transposed ? side : step_terms<T>) / n;
#pragma unroll
    for (int i = 0; i < count; ++i) {
      const int row = (i * threads + threadIdx.x) / in_row;
      const int column = threadIdx.x % in_row * n;
      body(packs[i], transposed ? column : row, transposed ? row : column);
    }
  }

  __device__ void load(const Matrix& matrix, int first_index, int first_term) {
    for_packs([&](Pack<T>& pack, int index, int term) {
      const int row = transposed ? first_term + term : first_index + index;
      const int column = transposed ? first_index + index : first_term + term;
      pack =
          row < matrix.rows && column < matrix.columns ? Pack<T>::load_aligned(matrix.row<T>(row) + column) : Pack<T>();
    });
  }
};

/// Each thread multiplies 8 rows by 8 columns in f32.
template <class T, bool transposed>
struct CudaCores {
  using Tile = Fragment<8, 1, 16>;
  static constexpr int row_step = 1;
  __device__ static int first_row() { return threadIdx.x / Tile::lanes * Tile::rows; }

  alignas(16) float a[step_terms<T>][side + 4];
  alignas(16) float b[step_terms<T>][side + 4];

  __device__ void store(Fetched<T, transposed>& of_a, Fetched<T, transposed>& of_b) {
    scatter(of_a, a, [](int row) { return row; });
    // Neighbouring threads then find the first four of their columns side by side, and the last four too.
    scatter(of_b, b, [](int row) {
      const int column = shuffled(row);
      return column / 4 % 2 * (side / 2) + column / 8 * 4 + column % 4;
    });
  }

  __device__ void multiply(Tile& tile) const {
#pragma unroll 8
    for (int term = 0; term < step_terms<T>; ++term) {
      const float* rows = a[term] + first_row();
      const float* columns = b[term] + threadIdx.x % Tile::lanes * 4;
      const Pack<float> left[]{Pack<float>::load_aligned(rows), Pack<float>::load_aligned(rows + 4)};
      const Pack<float> right[]{Pack<float>::load_aligned(columns), Pack<float>::load_aligned(columns + side / 2)};
#pragma unroll
      for (int i = 0; i < 8; ++i) {
#pragma unroll
        for (int j = 0; j < 8; ++j) {
          float& sum = tile.sums[Tile::index(i, 0, j)];
          sum = fmaf(left[i / 4][i % 4], right[j / 4][j % 4], sum);
        }
      }
    }
  }

 private:
  template <class Place>
  __device__ static void scatter(Fetched<T, transposed>& fetched, float (&target)[step_terms<T>][side + 4],
                                 Place place) {
    fetched.for_packs([&](const Pack<T>& pack, int index, int term) {
#pragma unroll
      for (int i = 0; i < pack_width<T>; ++i)
        target[term + (transposed ? 0 : i)][place(index + (transposed ? i : 0))] = pack[i];
    });
  }
};

#if __CUDA_ARCH__ >= 800
/// Each warp multiplies 16 rows by all the columns.
template <class T, bool transposed>
struct TensorCores {
  using Tile = Fragment<2, side / 32, 4>;
  static constexpr int row_step = 8;
  __device__ static int first_row() { return threadIdx.x / warp_lanes * 16 + threadIdx.x % warp_lanes / 4; }

  /// The padding puts eight rows in different banks.
  using Operand = std::uint16_t[transposed ? step_terms<T> : side][(transposed ? side : step_terms<T>)+8];
  alignas(16) Operand a;
  alignas(16) Operand b;

  __device__ void store(Fetched<T, transposed>& of_a, Fetched<T, transposed>& of_b) {
    of_a.for_packs([&](const Pack<T>& pack, int index, int term) { *at(a, index, term) = same_bits<uint4>(pack); });
    of_b.for_packs([&](const Pack<T>& pack, int index, int term) { *at(b, index, term) = same_bits<uint4>(pack); });
  }

  __device__ void multiply(Tile& tile) {
#pragma unroll
    for (int term = 0; term < step_terms<T>; term += 16) {
      const uint4 left = load_16x16(a, threadIdx.x / warp_lanes * 16, term);
#pragma unroll
      for (int column = 0; column < side; column += 16) {
        const uint4 right = load_16x16(b, column, term);
        mma(tile.sums + column / 2, left, right.x, right.z);
        mma(tile.sums + column / 2 + 4, left, right.y, right.w);
      }
    }
  }

 private:
  __device__ static uint4* at(Operand& operand, int index, int term) {
    return reinterpret_cast<uint4*>(transposed ? &operand[term][index] : &operand[index][term]);
  }

  __device__ static uint4 load_16x16(Operand& operand, int index, int term) {
    const int lane = threadIdx.x % warp_lanes;
    const auto address =
        static_cast<unsigned>(__cvta_generic_to_shared(at(operand, index + (lane & 8) + (transposed ? 0 : lane % 8),
                                                          term + lane / 16 * 8 + (transposed ? lane % 8 : 0))));
    uint4 words;
#define ASSAY_LDMATRIX(form)                                                              \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)               \
               : "r"(address)                                                             \
               : "memory")
    if constexpr (transposed) {
      ASSAY_LDMATRIX(".trans");
    } else {
      ASSAY_LDMATRIX("");
    }
    return words;
  }

  __device__ static void mma(float* sums, uint4 left, unsigned near, unsigned far) {
#define ASSAY_MMA(type)                                                      \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                 \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])           \
      : "r"(left.x), "r"(left.y), "r"(left.z), "r"(left.w), "r"(near), "r"(far))
    if constexpr (std::is_same_v<T, __half>) {
      ASSAY_MMA("f16");
    } else {
      ASSAY_MMA("bf16");
    }
  }
};

template <class T, bool transposed>
using Cores = std::conditional_t<sizeof(T) == 2, TensorCores<T, transposed>, CudaCores<T, transposed>>;
#else
template <class T, bool transposed>
using Cores = CudaCores<T, transposed>;
#endif

template <class T, class Epilogue>
__global__ __launch_bounds__(threads, blocks_per_sm) void product_kernel(const __grid_constant__ Product product,
                                                                         const __grid_constant__ Tiling tiling,
                                                                         const __grid_constant__ Epilogue epilogue) {
  using Unit = Cores<T, Epilogue::sums_over_cells>;
  __shared__ Unit cores;
  grid_dependency_sync();
  tiling.for_each_strip<Epilogue>(product, blockIdx.x, [&](const Strip& strip) {
    const auto multiply = [&](typename Unit::Tile& tile) {
      Fetched<T, Epilogue::sums_over_cells> a, b;
      const auto fetch = [&](int term) {
        a.load(product.a, strip.first_row, term);
        b.load(product.b, tile.first_column, term);
      };
#pragma unroll
      for (float& sum : tile.sums) sum = 0;
      fetch(strip.first_term);
      for (int next = strip.first_term + step_terms<T>;; next += step_terms<T>) {
        __syncthreads();
        cores.store(a, b);
        __syncthreads();
        if (next < strip.end_term) fetch(next);
        cores.multiply(tile);
        if (next >= strip.end_term) break;
      }
    };
    typename Unit::Tile tile;
    compute_strip<T>(epilogue, product.chunk, strip, tiling.tile_columns, strip.first_row + Unit::first_row(),
                     Unit::row_step, tile, multiply);
  });
}

}  // namespace

TileShape portable_tiles() { return {side, side, blocks_per_sm * Launcher::multiprocessors()}; }

template <class Epilogue>
void multiply_portably(const Product& product, const Epilogue& epilogue, Launcher& launcher) {
  const Tiling tiling = Tiling::of<Epilogue>(product, portable_tiles());
  with_float_type(product.type, [&](auto zero) {
    launcher.launch(product_kernel<decltype(zero), Epilogue>, tiling.workers, threads, product, tiling, epilogue);
  });
}

template void multiply_portably(const Product&, const ToRowTerms&, Launcher&);
template void multiply_portably(const Product&, const ToLogitsGradient&, Launcher&);
template void multiply_portably(const Product&, const ToActivationsGradient&, Launcher&);
template void multiply_portably(const Product&, const ToWeightSums&, Launcher&);

}  // namespace assay::kernels::joint
