// Dense times sparse. The entries are grouped by the column of c that they add to, and a warp sums each group's rows
// of op(a)^T. No two threads add to one element, so results repeat.

#include <algorithm>
#include <optional>

#include "assay/kernels/blas.hpp"
#include "kernels/common/arguments.hpp"
#include "kernels/common/divisor.cuh"
#include "kernels/common/pack.cuh"
#include "kernels/tensor/pair_sort.cuh"
#include "kernels/tensor/transpose.cuh"

namespace assay::kernels {
namespace {

constexpr int warps = 8;
constexpr int threads = warps * warp_lanes;

struct alignas(8) Entry {
  int depth;  ///< Along k
  float value;
};

struct Plan {
  std::optional<PairSort> by_column;  ///< Unless b is transposed, when its keys are in that order already
  int* starts;                        ///< [n + 1]
  Entry* entries;
  void* turned_a = nullptr;

  Plan(const SparseMatmulArgs& args, Arena& arena)
      : starts(arena.take<int>(args.n + 1)), entries(arena.take<Entry>(args.entries)) {
    if (!args.transpose_b) by_column = PairSort::up_to(arena, static_cast<int>(args.entries), args.n);
    if (turns_a(args)) turned_a = arena.take<std::byte>(args.m * args.k * element_bytes(args.type));
  }

  static bool turns_a(const SparseMatmulArgs& args) { return !args.transpose_a && args.m > 1; }
};

__device__ std::int64_t thread_number() { return std::int64_t{blockIdx.x} * threads + threadIdx.x; }

__global__ void columns_kernel(SparseMatmulArgs args, Divisor n, PairSort::Pairs pairs) {
  grid_dependency_sync();
  const std::int64_t i = thread_number();
  if (i >= args.entries) return;
  const std::int64_t key = args.b_keys[i];
  pairs.keys[i] = static_cast<unsigned>(key >= 0 && key < args.k * args.n ? n.divide(key).remainder : args.n);
  pairs.values[i] = static_cast<int>(i);
}

__global__ void group_kernel(SparseMatmulArgs args, Divisor b_columns, PairSort::Pairs sorted, int* starts,
                             Entry* entries) {
  grid_dependency_sync();
  const std::int64_t i = thread_number();
  const auto count = static_cast<int>(args.entries);
  if (i <= args.n) {
    starts[i] = args.transpose_b ? lower_bound(count, i * args.k, [&](int at) { return args.b_keys[at]; })
                                 : lower_bound(count, i, [&](int at) { return std::int64_t{sorted.keys[at]}; });
  }
  if (i >= count) return;
  const std::int64_t source = args.transpose_b ? i : sorted.values[i];
  const auto [row, column] = b_columns.divide(max(args.b_keys[source], std::int64_t{0}));
  entries[i] = {static_cast<int>(args.transpose_b ? column : row), load_as_float(args.type, args.b_values, source)};
}

/// A block gives a column of c to each warp. A pack of rows takes one lane, and spare lanes share out the entries.
template <class T>
__global__ __launch_bounds__(threads) void product_kernel(Product product, const T* a, const int* starts,
                                                          const Entry* entries, int row_lanes, Divisor column_tiles) {
  constexpr int n = pack_width<T>;
  constexpr int batch = 4;
  __shared__ float tile[warps][warp_lanes * n + 4];
  grid_dependency_sync();
  const auto [row_tile, column_tile] = column_tiles.divide(blockIdx.x);  // Neighbours share a slice of a in L2
  const int warp = threadIdx.x / warp_lanes;
  const int lane = threadIdx.x % warp_lanes;
  const int sharers = warp_lanes / row_lanes;
  const std::int64_t column = column_tile * warps + warp;
  const std::int64_t first_row = row_tile * row_lanes * n;
  const std::int64_t row = first_row + lane % row_lanes * n;
  const std::int64_t end = column < product.n ? starts[column + 1] : 0;
  float sums[n] = {};
  for (std::int64_t first = column < product.n ? starts[column] + lane / row_lanes : 0; first < end;
       first += batch * sharers) {
    Entry mine[batch];
    Pack<T> rows[batch];
#pragma unroll
    for (int i = 0; i < batch; ++i) mine[i] = first + i * sharers < end ? entries[first + i * sharers] : Entry{-1, 0};
#pragma unroll
    for (int i = 0; i < batch; ++i) {
      if (mine[i].depth >= 0) rows[i] = Pack<T>::load_within(a + mine[i].depth * product.m, row, product.m);
    }
#pragma unroll
    for (int i = 0; i < batch; ++i) {
#pragma unroll
      for (int j = 0; j < n; ++j) sums[j] = fmaf(mine[i].value, rows[i][j], sums[j]);
    }
  }
#pragma unroll
  for (int j = 0; j < n; ++j) {
    for (int distance = row_lanes; distance < warp_lanes; distance *= 2)
      sums[j] += __shfl_xor_sync(whole_warp, sums[j], distance);
    tile[warp][lane * n + j] = sums[j];
  }
  __syncthreads();

  const std::int64_t written_column = column_tile * warps + threadIdx.x % warps;
  for (int i = threadIdx.x / warps; i < row_lanes * n && first_row + i < product.m && written_column < product.n;
       i += warp_lanes) {
    T& c = static_cast<T*>(product.c)[(first_row + i) * product.n + written_column];
    c = fmaf(product.alpha, tile[threadIdx.x % warps][i], product.beta == 0 ? 0 : product.beta * widen(c));
  }
}

bool sizes_fit(const SparseMatmulArgs& args) {
  return addressable({args.m, args.n}) && addressable({args.m, args.k}) && args.entries >= 0 &&
         std::max({args.n, args.k, args.entries}) <= INT_MAX;
}

}  // namespace

std::size_t sparse_matmul_workspace_bytes(const SparseMatmulArgs& args) {
  Arena arena;
  if (sizes_fit(args)) Plan(args, arena);
  return arena.used();
}

Status sparse_matmul(const SparseMatmulArgs& args, Workspace workspace, Stream stream) {
  ASSAY_REQUIRE(sizes_fit(args), "a size is negative or too large");
  ASSAY_REQUIRE_TENSOR(a, args.m * args.k);
  ASSAY_REQUIRE_TENSOR(c, args.m * args.n);
  ASSAY_REQUIRE_TENSORS(args.entries, b_keys, b_values);
  ASSAY_REQUIRE_WORKSPACE(sparse_matmul_workspace_bytes(args));
  if (args.m * args.n == 0) return {};
  Arena arena(workspace.data);
  const Plan plan(args, arena);
  Launcher launcher(__func__, stream);
  PairSort::Pairs sorted{};
  if (plan.by_column) {
    launcher.launch(columns_kernel, ceil_div(args.entries, threads), threads, args, Divisor(args.n),
                    plan.by_column->input());
    sorted = plan.by_column->queue(launcher);
  }
  launcher.launch(group_kernel, ceil_div(std::max(args.entries, args.n + 1), threads), threads, args,
                  Divisor(args.transpose_b ? args.k : args.n), sorted, plan.starts, plan.entries);
  if (Plan::turns_a(args)) queue_transpose(launcher, args.type, args.a, plan.turned_a, 1, args.m, args.k);
  with_float_type(args.type, [&](auto zero) {
    using T = decltype(zero);
    const int row_lanes = power_of_two_for(ceil_div(args.m, pack_width<T>), warp_lanes);
    const std::int64_t column_tiles = ceil_div(args.n, warps);
    launcher.launch(product_kernel<T>, column_tiles * ceil_div(args.m, row_lanes * pack_width<T>), threads,
                    Product(args), static_cast<const T*>(Plan::turns_a(args) ? plan.turned_a : args.a), plan.starts,
                    plan.entries, row_lanes, Divisor(column_tiles));
  });
  return launcher.status();
}

}  // namespace assay::kernels
