// Gradients are summed without atomics: the rows are sorted by id, and one thread sums a pack of each id's run. So
// that a frequent id doesn't hold the rest up, every 64 rows that lie wholly within a run are summed beforehand, and
// so is every 64 of those sums.

#include <algorithm>

#include "assay/kernels/embedding.hpp"
#include "kernels/common/access.cuh"
#include "kernels/common/assertion.cuh"
#include "kernels/common/divisor.cuh"
#include "kernels/common/pack.cuh"
#include "kernels/lm/embedding_sizes.hpp"
#include "kernels/lm/tuning.hpp"
#include "kernels/tensor/pair_sort.cuh"

namespace assay::kernels {
namespace {

constexpr int threads = 256;
constexpr int group_bits = 6;
constexpr int levels = 2;
constexpr int cleared_each = 4;
constexpr int bytes_ahead = layer_tuning.embedding_prefetch_bytes;

struct alignas(16) Run {
  int id, begin, end;
};

struct Scatter {
  FloatType type;
  int vocab, batch;
  std::int64_t dim;
  ConstIndices ids;
  bool asserts_ids;
  const void* rows;
  void* table;
  bool updates;  ///< Whether only the ids that occur are touched, rather than all written
  float rate, decay;
  std::int64_t frozen_id = -1;

  Divisor row_packs{};
  PairSort::Pairs sorted{};
  Run* runs = nullptr;
  bool* occurs = nullptr;  ///< For each id, if `clears_absent`
  int rows_ahead = 0;
  float* group_sums[levels]{};  ///< In whole packs

  /// Runs are listed for each id of the table or, if that is less work, for each sorted row that starts one.
  __host__ __device__ bool lists_by_row() const { return batch < vocab && (updates || batch > 0); }
  /// Where few rows occur, writing those twice costs less than telling them from the others.
  __host__ __device__ bool clears_all() const { return lists_by_row() && !updates && batch <= vocab / 64; }
  __host__ __device__ bool clears_absent() const { return lists_by_row() && !updates && !clears_all(); }
  __host__ __device__ int run_count() const { return lists_by_row() ? batch : vocab; }
};

__device__ std::int64_t thread_number() { return std::int64_t{blockIdx.x} * threads + threadIdx.x; }

__global__ void keys_kernel(Scatter scatter, PairSort::Pairs pairs) {
  grid_dependency_sync();
  const std::int64_t i = thread_number();
  if (i < scatter.run_count()) scatter.runs[i] = {static_cast<int>(i), 0, 0};
  if (i < scatter.vocab && scatter.clears_absent()) scatter.occurs[i] = false;
  if (i >= scatter.batch) return;
  const std::int64_t id = scatter.ids.at(i);
  const bool is_row = id >= 0 && id < scatter.vocab;
  if (!is_row && scatter.asserts_ids) fail_assertion("every id is a row of the table", "embedding_backward");
  pairs.keys[i] = is_row && id != scatter.frozen_id ? static_cast<unsigned>(id) : scatter.vocab;
  pairs.values[i] = static_cast<int>(i);
}

__global__ void runs_kernel(Scatter scatter) {
  grid_dependency_sync();
  launch_dependent_grids();
  if (thread_number() >= scatter.batch) return;
  const auto i = static_cast<int>(thread_number());
  const auto key = [&](int at) {
    return at >= 0 && at < scatter.batch ? static_cast<int>(scatter.sorted.keys[at]) : -1;
  };
  const int id = key(i);
  const bool begins = key(i - 1) != id;
  if (id == scatter.vocab) return;
  if (scatter.lists_by_row()) {
    if (begins) scatter.runs[i] = {id, i, lower_bound(scatter.batch, id + 1, key)};
    if (begins && scatter.clears_absent()) scatter.occurs[id] = true;
    return;
  }
  if (begins) scatter.runs[id].begin = i;
  if (key(i + 1) != id) scatter.runs[id].end = i + 1;
}

/// The sum of one pack of columns over some sorted rows.
template <class T>
struct PackSum {
  static constexpr int n = pack_width<T>;
  static constexpr int in_flight = layer_tuning.embedding_rows_in_flight;

  const Scatter& scatter;
  std::int64_t column;
  float sums[n] = {};

  __device__ float* group_sum(int level, int group) const {
    return scatter.group_sums[level] + group * scatter.row_packs.value() * n + column;
  }

  __device__ void add_rows(int begin, int end) {
    for (; begin < end; begin += in_flight) {
      int rows[in_flight];
      Pack<T> loaded[in_flight];
#pragma unroll
      for (int i = 0; i < in_flight; ++i) rows[i] = i < end - begin ? scatter.sorted.values[begin + i] : -1;
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        if (rows[i] >= 0)
          loaded[i] =
              Pack<T>::load_within(static_cast<const T*>(scatter.rows) + rows[i] * scatter.dim, column, scatter.dim);
      }
#pragma unroll
      for (int i = 0; i < in_flight * n; ++i) sums[i % n] += loaded[i / n][i % n];
    }
  }

  __device__ void add_groups(int level, int begin, int end) {
#pragma unroll 4
    for (int group = begin; group < end; ++group) {
#pragma unroll
      for (int j = 0; j < n; j += 4) {
        const auto pack = Pack<float>::load_aligned(group_sum(level, group) + j);
#pragma unroll
        for (int i = 0; i < 4; ++i) sums[j + i] += pack[i];
      }
    }
  }

  /// A short run's thread has too little in flight to keep memory busy, so it also asks for what a later one will read.
  __device__ void prefetch_ahead_of(int begin, int end) const {
    int rows[in_flight];
    const int count = min(end, scatter.batch - scatter.rows_ahead) - begin;
#pragma unroll
    for (int i = 0; i < in_flight; ++i)
      rows[i] = i < count ? scatter.sorted.values[begin + scatter.rows_ahead + i] : -1;
#pragma unroll
    for (const int row : rows) {
      if (row >= 0) prefetch(static_cast<const T*>(scatter.rows) + row * scatter.dim + column);
    }
  }

  /// Loose rows at both ends, then loose groups, then groups of groups.
  __device__ void add_run(int begin, int end) {
    constexpr int spare = (1 << group_bits) - 1;
#pragma unroll 1
    for (int part = 0; part < 2 * levels + 1 && begin < end; ++part) {
      const bool front = part % 2 == 0;
      const int boundary = front ? begin + min(-begin & spare, end - begin) : end & ~spare;
      const int from = front ? begin : boundary;
      const int to = front && part < 2 * levels ? boundary : end;
      part < 2 ? add_rows(from, to) : add_groups(part / 2 - 1, from, to);
      begin = front ? boundary : begin >> group_bits;
      end = front ? end : boundary >> group_bits;
    }
  }
};

template <class T>
__global__ __launch_bounds__(threads) void groups_kernel(const __grid_constant__ Scatter scatter, int level) {
  grid_dependency_sync();
  launch_dependent_grids();
  const auto [number, pack] = scatter.row_packs.divide(thread_number());
  const int bits = (level + 1) * group_bits;
  if (number >= scatter.batch >> bits) return;
  const auto group = static_cast<int>(number);
  const unsigned key = scatter.sorted.keys[group << bits];
  if (key != scatter.sorted.keys[((group + 1) << bits) - 1] || key == scatter.vocab) return;
  PackSum<T> sum{scatter, pack * pack_width<T>};
  const int begin = group << group_bits;
  level == 0 ? sum.add_rows(begin, begin + (1 << group_bits))
             : sum.add_groups(level - 1, begin, begin + (1 << group_bits));
#pragma unroll
  for (int j = 0; j < sum.n; ++j) sum.group_sum(level, group)[j] = sum.sums[j];
}

template <class T>
__global__ __launch_bounds__(threads, min_blocks_per_sm(sizeof(T) == 4 ? 5 : 4)) void table_kernel(
    const __grid_constant__ Scatter scatter) {
  grid_dependency_sync();
  launch_dependent_grids();
  const auto [number, pack] = scatter.row_packs.divide(thread_number());
  if (number >= scatter.run_count()) return;
  const Run run = scatter.runs[number];
  if ((scatter.updates || scatter.lists_by_row()) && run.begin == run.end) return;
  PackSum<T> sum{scatter, pack * pack_width<T>};
  T* row = static_cast<T*>(scatter.table) + run.id * scatter.dim;
  Pack<T> old;
  if (scatter.updates) old = Pack<T>::load_within(row, sum.column, scatter.dim);
  sum.prefetch_ahead_of(run.begin, run.end);
  run.end - run.begin < 1 << group_bits ? sum.add_rows(run.begin, run.end) : sum.add_run(run.begin, run.end);
#pragma unroll
  for (int j = 0; j < sum.n && scatter.updates; ++j) {
    sum.sums[j] =
        fmaf(-scatter.rate, scatter.decay == 0 ? sum.sums[j] : fmaf(scatter.decay, old[j], sum.sums[j]), old[j]);
  }
  Pack<T>::of(sum.sums).store_within(row, sum.column, scatter.dim);
}

/// Runs beside `table_kernel`, which starts it only when `occurs` is complete, and which writes the other rows.
template <class T>
__global__ __launch_bounds__(threads) void absent_rows_kernel(const __grid_constant__ Scatter scatter, int team_bits,
                                                              Divisor row_teams) {
  const auto [id, team] = row_teams.divide(thread_number() >> team_bits);
  if (id < scatter.vocab && !__ldcg(reinterpret_cast<const char*>(scatter.occurs) + id)) {
    T* row = static_cast<T*>(scatter.table) + id * scatter.dim;
    const std::int64_t first = (team * cleared_each << team_bits) + (threadIdx.x & ((1 << team_bits) - 1));
#pragma unroll
    for (int i = 0; i < cleared_each; ++i)
      Pack<T>().store_within(row, (first + (i << team_bits)) * pack_width<T>, scatter.dim);
  }
  if (blockIdx.x + 1 == gridDim.x) grid_dependency_sync();
}

PairSort lay_out(Scatter& scatter, Arena& arena) {
  const int width = 16 / element_bytes(scatter.type);
  scatter.row_packs = ceil_div(scatter.dim, width);
  scatter.rows_ahead = static_cast<int>(bytes_ahead / 16 / scatter.row_packs.value());
  scatter.runs = arena.take<Run>(scatter.run_count());
  scatter.occurs = arena.take<bool>(scatter.clears_absent() ? scatter.vocab : 0);
  for (int level = 0; level < levels; ++level) {
    scatter.group_sums[level] =
        arena.take<float>((scatter.batch >> (level + 1) * group_bits) * scatter.row_packs.value() * width);
  }
  return PairSort::up_to(arena, scatter.batch, scatter.vocab);
}

std::size_t workspace_bytes(Scatter scatter) {
  Arena arena;
  lay_out(scatter, arena);
  return arena.used();
}

Status run(const char* call, Scatter scatter, Workspace workspace, Stream stream) {
  if (scatter.dim == 0) return {};
  Arena arena(workspace.data);
  const PairSort sorter = lay_out(scatter, arena);
  Launcher launcher(call, stream);
  const auto blocks_for = [&](std::int64_t rows) { return ceil_div(rows * scatter.row_packs.value(), threads); };
  if (scatter.clears_all())
    launcher.note(cudaMemsetAsync(scatter.table, 0, scatter.vocab * scatter.dim * element_bytes(scatter.type), stream));
  const std::int64_t listed = std::max(scatter.batch, scatter.clears_absent() ? scatter.vocab : scatter.run_count());
  launcher.launch(keys_kernel, ceil_div(listed, threads), threads, scatter, sorter.input());
  scatter.sorted = sorter.queue(launcher);
  launcher.launch(runs_kernel, ceil_div(std::int64_t{scatter.batch}, threads), threads, scatter);
  with_float_type(scatter.type, [&](auto zero) {
    for (int level = 0; level < levels; ++level) {
      launcher.launch(groups_kernel<decltype(zero)>, blocks_for(scatter.batch >> (level + 1) * group_bits), threads,
                      scatter, level);
    }
    launcher.launch(table_kernel<decltype(zero)>, blocks_for(scatter.run_count()), threads, scatter);
  });
  if (!scatter.clears_absent()) return launcher.status();
  with_bits_type(scatter.type, [&](auto zero) {
    constexpr int line_packs = 8;  // A narrower team would write parts of cache lines
    const int team = std::max(power_of_two_for(ceil_div(scatter.row_packs.value(), cleared_each), threads),
                              power_of_two_for(scatter.row_packs.value(), line_packs));
    const std::int64_t row_teams = ceil_div(scatter.row_packs.value(), team * cleared_each);
    launcher.launch(absent_rows_kernel<decltype(zero)>, ceil_div(scatter.vocab * row_teams * team, threads), threads,
                    scatter, __builtin_ctz(team), Divisor(row_teams));
  });
  return launcher.status();
}

Scatter scatter_of(const EmbeddingArgs& args) {
  return {.type = args.type,
          .vocab = static_cast<int>(args.vocab),
          .batch = static_cast<int>(args.batch),
          .dim = args.dim,
          .ids = args.ids,
          .asserts_ids = args.asserts_ids,
          .rows = args.d_y,
          .table = args.d_table,
          .updates = false,
          .rate = 0,
          .decay = 0,
          .frozen_id = args.frozen_id};
}

Scatter scatter_of(const EmbeddingUpdateArgs& args) {
  return {.type = args.type,
          .vocab = static_cast<int>(args.vocab),
          .batch = static_cast<int>(args.batch),
          .dim = args.dim,
          .ids = args.ids,
          .asserts_ids = false,
          .rows = args.grad,
          .table = args.table,
          .updates = true,
          .rate = args.rate,
          .decay = args.decay};
}

}  // namespace

std::size_t embedding_backward_workspace_bytes(const EmbeddingArgs& args) {
  return embedding_sizes_fit(args) ? workspace_bytes(scatter_of(args)) : 0;
}
std::size_t embedding_update_workspace_bytes(const EmbeddingUpdateArgs& args) {
  return embedding_sizes_fit(args) ? workspace_bytes(scatter_of(args)) : 0;
}

Status embedding_backward(const EmbeddingArgs& args, Workspace workspace, Stream stream) {
  ASSAY_REQUIRE(embedding_sizes_fit(args), "a size is negative or too large");
  ASSAY_REQUIRE_TENSOR(ids, args.batch * args.dim);
  ASSAY_REQUIRE_TENSOR(d_y, args.batch * args.dim);
  ASSAY_REQUIRE_WORKSPACE(embedding_backward_workspace_bytes(args));
  return args.d_table != nullptr ? run(__func__, scatter_of(args), workspace, stream) : Status();
}

Status embedding_update(const EmbeddingUpdateArgs& args, Workspace workspace, Stream stream) {
  ASSAY_REQUIRE(embedding_sizes_fit(args), "a size is negative or too large");
  ASSAY_REQUIRE_TENSOR(table, args.vocab * args.dim);
  ASSAY_REQUIRE_TENSORS(args.batch * args.dim, ids, grad);
  ASSAY_REQUIRE_WORKSPACE(embedding_update_workspace_bytes(args));
  return run(__func__, scatter_of(args), workspace, stream);
}

}  // namespace assay::kernels
