// Softmax, its gradient and the cross-entropy, as one kernel. A row is held in registers between its one read and its
// one write: by some lanes of a warp, by a block, or by a cluster. A row too wide for those is read twice, in pieces.

#include <algorithm>

#include "assay/kernels/softmax.hpp"
#include "kernels/common/arguments.hpp"
#include "kernels/common/divisor.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/pack.cuh"
#include "kernels/lm/row_moments.cuh"
#include "kernels/lm/row_span.cuh"

namespace assay::kernels {
namespace {

constexpr int held_packs = 8;
constexpr int usual_threads = 256;
constexpr int most_threads = 1024;

template <bool weights, bool targets>
struct Kind {
  static constexpr bool has_weights = weights;  ///< d_y, which takes half of the registers
  static constexpr bool has_targets = targets;
  static constexpr int packs = weights ? held_packs / 2 : held_packs;
};
using Forward = Kind<false, false>;
using Backward = Kind<true, false>;
using CrossEntropy = Kind<false, true>;

struct Rows {
  std::int64_t count;
  int columns;
  const int* segments;
  const void* x;
  void* out;  ///< May be null in a cross-entropy
  const void* d_y = nullptr;
  const int* targets = nullptr;
  float* losses = nullptr;
  const float* d_losses = nullptr;
};

struct Teams {
  enum class Stage { whole, survey, finish };

  int team;        ///< Threads that share a piece: a power of two up to a warp, or the block
  int packs_each;  ///< At most
  BasicDivisor<int> launched_pieces = 1;
  int pieces = 1;  ///< In a row. For a whole stage, they are the blocks of a cluster
  Stage stage = Stage::whole;
  Moments* surveyed = nullptr;  ///< [rows,pieces]
};

/// One thread's packs of a row. They lie on the 16-byte boundaries of x.
template <class T, class Op>
struct Share {
  static constexpr int n = pack_width<T>;

  int first, step, packs;
  Pack<T> x[Op::packs];
  Pack<T> d_y[Op::has_weights ? Op::packs : 1];

  template <class Body>
  __device__ void for_packs(Body body) {
#pragma unroll
    for (int i = 0; i < Op::packs; ++i) {
      if (i < packs) body(i, first + i * step);
    }
  }

  __device__ void load(const T* row, const T* weights, int count) {
    if (first >= 0 && first + (packs - 1) * step + n <= count) {
      for_packs([&](int i, int column) { x[i] = Pack<T>::load_aligned(row + column); });
    } else {
      for_packs([&](int i, int column) { x[i] = Pack<T>::load_within(row, column, count, T(-infinity)); });
    }
    if constexpr (Op::has_weights) for_packs([&](int i, int column) { d_y[i] = Pack<T>::load_within(weights, column, count); });
  }

  __device__ Moments moments() {
    Moments mine;
    for_packs([&](int i, int) {
#pragma unroll
      for (int j = 0; j < n; ++j) mine.top = fmaxf(mine.top, x[i][j]);
      x[i].forget_unpacked();
    });
    for_packs([&, shift = mine.shift()](int i, int) {
#pragma unroll
      for (int j = 0; j < n; ++j) {
        const float term = exp_of_difference(x[i][j], shift);
        mine.sum += term;
        if constexpr (Op::has_weights) mine.weighted = fmaf(term, d_y[i][j], mine.weighted);
      }
      x[i].forget_unpacked();
      if constexpr (Op::has_weights) d_y[i].forget_unpacked();
    });
    return mine;
  }

  /// `upstream` scales a cross-entropy's gradient.
  __device__ void store(T* row, int columns, const Moments& all, int target, float upstream) {
    const float scale = all.reciprocal_sum() * upstream;
    const float mean = all.weighted * scale;
    for_packs([&, shift = all.shift()](int i, int column) {
      float results[n];
#pragma unroll
      for (int j = 0; j < n; ++j) {
        results[j] = exp_of_difference(x[i][j], shift) * scale;
        if constexpr (Op::has_weights) results[j] *= d_y[i][j] - mean;
      }
      if (Op::has_targets && static_cast<unsigned>(target - column) < n) {
#pragma unroll
        for (int j = 0; j < n; ++j) results[j] -= column + j == target ? upstream : 0;
      }
      Pack<T>::of(results).store_within(row, column, columns);
    });
  }
};

template <class T, class Op>
__global__ __launch_bounds__(most_threads) void softmax_kernel(Rows rows, Teams teams) {
  using Stage = Teams::Stage;
  const bool clustered = teams.stage == Stage::whole && teams.pieces > 1;
  if (clustered) announce_to_cluster();
  await_previous_kernel();
  if (teams.stage == Stage::survey) allow_next_kernel();

  // The second reading starts where the first ended, which is still in L2.
  const auto [group, piece] = teams.launched_pieces.divide(teams.stage == Stage::finish ? gridDim.x - 1 - blockIdx.x : blockIdx.x);
  const bool in_warp = teams.team <= warp_lanes;
  const int rank = in_warp ? threadIdx.x & (teams.team - 1) : threadIdx.x;
  const std::int64_t row = in_warp ? (std::int64_t{group} * usual_threads + threadIdx.x) >> (__ffs(teams.team) - 1) : group;
  const bool active = row < rows.count;
  const bool leads = active && rank == 0 && piece == 0;
  const std::int64_t start = row * rows.columns;
  const T* x = static_cast<const T*>(rows.x) + start;

  RowSpan span{0, -1};
  if (active) span = Op::has_targets ? RowSpan::with_target(rows.segments, rows.targets, row, rows.columns)
                                     : RowSpan{RowSpan::count_of(rows.segments, row, rows.columns), -1};
  Share<T, Op> share{(piece * teams.team * teams.packs_each + rank) * pack_width<T> - skew_of(x), teams.team * pack_width<T>, teams.packs_each};
  share.load(x, static_cast<const T*>(rows.d_y) + start, span.count);
  const float upstream = Op::has_targets && span.count > 0 && rows.d_losses != nullptr ? rows.d_losses[row] : 1;

  Moments all;
  if (teams.stage == Stage::finish) {
    all = Moments::of_list<Op>(teams.surveyed + row * teams.pieces, teams.pieces);
  } else {
    const float target_logit = Op::has_targets && leads && span.count > 0 ? widen(x[span.target]) : 0;
    all = share.moments();
    all.plain = target_logit;
    all = all.over_lanes<Op>(min(teams.team, warp_lanes));
    if (!in_warp) all = all.over_block<Op>();
    if (clustered) all = over_cluster<Op>(all, piece, teams.pieces);
  }
  if (teams.stage == Stage::survey) {
    if (rank == 0) teams.surveyed[row * teams.pieces + piece] = all;
    return;
  }

  if (Op::has_targets && leads && rows.losses != nullptr) {
    rows.losses[row] = span.count == 0 ? 0 : all.sum == 0 ? infinity : all.top - all.plain + logf(all.sum);
  }
  if (active && rows.out != nullptr) share.store(static_cast<T*>(rows.out) + start, rows.columns, all, span.target, upstream);
}

/// `pieces` blocks that are just large enough.
Teams in_blocks(int packs, int pieces, int most_each) {
  const int threads = std::max(2, ceil_div(packs, pieces * most_each * warp_lanes)) * warp_lanes;
  return {threads, ceil_div(packs, pieces * threads), pieces, pieces};
}

template <class T, class Op>
void queue_rows(Launcher& launcher, const Rows& rows, SoftmaxPath path, Workspace workspace) {
  constexpr int n = pack_width<T>;
  const auto kernel = softmax_kernel<T, Op>;
  const int packs = ceil_div(rows.columns + (rows.columns % n == 0 ? skew_of(static_cast<const T*>(rows.x)) : n - 1), n);
  if (packs <= warp_lanes * Op::packs) {
    const int team = std::max(power_of_two_for(ceil_div(packs, Op::packs), warp_lanes), power_of_two_for(packs / 2, 8));
    return launcher.launch(kernel, ceil_div(rows.count, usual_threads / team), usual_threads, rows, Teams{team, ceil_div(packs, team)});
  }

  // Several small blocks on a multiprocessor overlap their phases, so a cluster is preferred to one large block.
  const int usual_pieces = ceil_div(packs, usual_threads * Op::packs);
  const bool reads_once_anyway = rows.out == nullptr;
  if (usual_pieces > 1 && path == SoftmaxPath::automatic && !reads_once_anyway) {
    const Teams teams = in_blocks(packs, usual_pieces <= 16 ? std::min(usual_pieces, 8) : most_cluster_blocks, Op::packs);
    if (teams.team <= most_threads && runs_in_clusters(kernel, teams.pieces, teams.team)) {
      return launcher.launch_in_clusters(kernel, rows.count * teams.pieces, teams.team, 0, teams.pieces, rows, teams);
    }
  }
  if (const Teams teams = in_blocks(packs, 1, Op::packs); teams.team <= (reads_once_anyway ? usual_threads : most_threads)) {
    return launcher.launch(kernel, rows.count, teams.team, rows, teams);
  }

  Teams teams = in_blocks(packs, usual_pieces, Op::packs);
  teams.surveyed = static_cast<Moments*>(workspace.data);
  teams.stage = Teams::Stage::survey;
  launcher.launch(kernel, rows.count * teams.pieces, teams.team, rows, teams);
  teams.stage = Teams::Stage::finish;
  if (reads_once_anyway) teams = {2 * warp_lanes, 0, 1, teams.pieces, teams.stage, teams.surveyed};
  launcher.launch(kernel, rows.count * teams.launched_pieces.value(), teams.team, rows, teams);
}

template <class Args>
bool sizes_fit(const Args& args) {
  return addressable({args.rows, args.columns}) && args.columns <= most_columns;
}

template <class Args>
std::size_t survey_bytes(const Args& args) {
  const std::int64_t pieces = sizes_fit(args) ? ceil_div(args.columns + 8, usual_threads * Backward::packs * pack_width<float>) : 0;
  return pieces > 1 ? args.rows * pieces * sizeof(Moments) : 0;
}

template <class Op, class Args>
Status run(const char* call, const Args& args, const Rows& rows, Workspace workspace, Stream stream) {
  if (!holds(workspace, survey_bytes(args))) return {Status::Code::invalid_argument, call, "the workspace is too small or misaligned"};
  Launcher launcher(call, stream);
  with_float_type(args.type, [&](auto zero) { queue_rows<decltype(zero), Op>(launcher, rows, args.path, workspace); });
  return launcher.status();
}

Status cross_entropy(const char* call, const CrossEntropyArgs& args, float* losses, void* d_logits, Workspace workspace, Stream stream) {
  const auto refuse = [&](const char* cause) { return Status(Status::Code::invalid_argument, call, cause); };
  if (!sizes_fit(args)) return refuse("a size is negative or too large");
  if (args.rows > 0 && args.targets == nullptr) return refuse("targets is null");
  if (args.rows * args.columns > 0 && args.logits == nullptr) return refuse("logits is null");
  return run<CrossEntropy>(call, args, {args.rows, static_cast<int>(args.columns), args.segments, args.logits, d_logits, nullptr, args.targets, losses, args.d_losses}, workspace, stream);
}

}  // namespace

std::size_t softmax_workspace_bytes(const SoftmaxArgs& args) { return survey_bytes(args); }
std::size_t softmax_cross_entropy_workspace_bytes(const CrossEntropyArgs& args) { return survey_bytes(args); }

Status softmax(const SoftmaxArgs& args, Workspace workspace, Stream stream) {
  ASSAY_REQUIRE(sizes_fit(args), "a size is negative or too large");
  ASSAY_REQUIRE_TENSORS(args.rows * args.columns, x, y);
  return run<Forward>(__func__, args, {args.rows, static_cast<int>(args.columns), args.segments, args.x, args.y}, workspace, stream);
}

Status softmax_backward(const SoftmaxArgs& args, Workspace workspace, Stream stream) {
  ASSAY_REQUIRE(sizes_fit(args), "a size is negative or too large");
  ASSAY_REQUIRE_TENSORS(args.rows * args.columns, x, d_y);
  if (args.d_x == nullptr) return {};
  return run<Backward>(__func__, args, {args.rows, static_cast<int>(args.columns), args.segments, args.x, args.d_x, args.d_y}, workspace, stream);
}

Status softmax_cross_entropy(const CrossEntropyArgs& args, Workspace workspace, Stream stream) {
  ASSAY_REQUIRE_TENSOR(losses, args.rows);
  return cross_entropy(__func__, args, args.losses, nullptr, workspace, stream);
}

Status softmax_cross_entropy_backward(const CrossEntropyArgs& args, Workspace workspace, Stream stream) {
  return args.d_logits != nullptr ? cross_entropy(__func__, args, nullptr, args.d_logits, workspace, stream) : Status();
}

Status softmax_cross_entropy_fused(const CrossEntropyArgs& args, Workspace workspace, Stream stream) {
  ASSAY_REQUIRE_TENSOR(losses, args.rows);
  return cross_entropy(__func__, args, args.losses, args.d_logits, workspace, stream);
}

}  // namespace assay::kernels
