// Softmax and cross-entropy. A row goes to some lanes of a warp, to a block, or to several blocks.

#include "assay/kernels/softmax.hpp"
#include "kernels/common/arguments.hpp"
#include "kernels/lm/row_piece.cuh"
#include "kernels/lm/softmax_lines.cuh"

namespace assay::kernels {
namespace {

using namespace rows;

constexpr int streaming_threads = 512;

/// `team` threads share a row: a power of two up to a warp, or the block.
template <class T, class Op>
__global__ __launch_bounds__(max_threads) void softmax_kernel(Rows rows, int team, int packs_each) {
  __shared__ SoftmaxState of_warps[warp_lanes];
  grid_dependency_sync();
  const bool in_warp = team <= warp_lanes;
  const int rank = in_warp ? threadIdx.x & (team - 1) : threadIdx.x;
  const std::int64_t row =
      in_warp ? (std::int64_t{blockIdx.x} * usual_threads + threadIdx.x) >> (__ffs(team) - 1) : blockIdx.x;
  const bool active = row < rows.count;
  Share<T, Op> share(static_cast<const T*>(rows.x) + row * rows.columns, 0, rank, team, packs_each);
  const RowTask task = share.take(rows, row, active);
  SoftmaxState all = share.softmax_state(task).template over_lanes<Op>(min(team, warp_lanes));
  if (!in_warp) {
    all.post_by_warp(of_warps);
    all = SoftmaxState::of_list<Op>(of_warps, team / warp_lanes);
  }
  if (active) share.finish(rows, row, all, task, rank == 0);
}

/// Losses alone need no row held, so a block streams through its own.
template <class T>
__global__ __launch_bounds__(streaming_threads, min_blocks_per_sm(3)) void streaming_loss_kernel(Rows rows,
                                                                                                 bool evicts_first) {
  using Op = Forward::Light;
  __shared__ SoftmaxState of_warps[warp_lanes];
  grid_dependency_sync();
  const std::int64_t row = blockIdx.x;
  const T* x = static_cast<const T*>(rows.x) + row * rows.columns;
  const RowTask task = RowTask::of<CrossEntropy>(rows, row);
  const int count = RowSpan::count_of(rows.segments, row, rows.columns);
  const T target_logit = threadIdx.x == 0 && task.span.count > 0 ? x[task.span.target] : T();
  SoftmaxState mine;
  for (Share<T, Op> share(x, 0, threadIdx.x, blockDim.x, Op::packs); share.first < count;
       share.first += Op::packs * share.step) {
    share.load(x, nullptr, count, CachePolicy(evicts_first));
    mine = mine.with(share.softmax_state({}));
  }
  mine.over_lanes<Op>(warp_lanes).post_by_warp(of_warps);
  if (threadIdx.x >= warp_lanes) return;
  SoftmaxState all = SoftmaxState::of_list<Op>(of_warps, blockDim.x / warp_lanes);
  all.target_logit = widen(target_logit);
  if (threadIdx.x == 0) rows.store_loss(row, task.loss(all));
}

template <class T, class Op>
void queue_in_warps(Launcher& launcher, const Rows& rows, int packs) {
  const int team = power_of_two_for(ceil_div(packs, Op::packs), warp_lanes);
  launcher.launch(softmax_kernel<T, Op>, ceil_div(rows.count, usual_threads / team), usual_threads, rows, team,
                  ceil_div(packs, team));
}

template <class T, class Op>
void queue_rows(Launcher& launcher, FloatType type, const Rows& rows, SoftmaxPath path, Workspace workspace) {
  const auto kernel = softmax_kernel<T, Op>;
  const int packs = packs_in_row<T>(rows);
  // A row that one thread would take whole is faster in the usual kernel.
  if (packs > Op::Short::packs && packs <= warp_lanes * Op::Short::packs)
    return queue_in_warps<T, typename Op::Short>(launcher, rows, packs);
  if (packs <= warp_lanes * Op::packs) return queue_in_warps<T, Op>(launcher, rows, packs);
  const bool writes = rows.out != nullptr;  // Without that, a row's blocks need not wait for each other
  const int threads = threads_to_hold<Op>(packs, 1);
  if (!writes && threads > usual_threads && 4 * rows.count >= 3 * Launcher::multiprocessors()) {
    const bool evicts_first = suits_evicting_first(rows.count * rows.columns * sizeof(T));
    return launcher.launch(streaming_loss_kernel<T>, rows.count, streaming_threads, rows, evicts_first);
  }
  const bool suits_clusters = path == SoftmaxPath::automatic && (threads > usual_threads || are_few<T, Op>(rows));
  if (suits_clusters && queue_in_clusters<Op>(launcher, type, rows)) return;
  if (threads > (writes ? max_threads : usual_threads)) return queue_in_pieces<Op>(launcher, type, rows, workspace);
  launcher.launch(kernel, rows.count, threads, rows, threads, ceil_div(packs, threads));
}

bool suits_rows(const SoftmaxArgs& args) { return args.inner == 1; }

bool suits_rows(const CrossEntropyArgs& args) {
  constexpr int min_columns_for_two_passes = 2048;
  if (args.smoothing != 0 && (args.columns < min_columns_for_two_passes || args.segments != nullptr)) return false;
  return args.inner == 1 && args.class_weights == nullptr && args.probabilities == nullptr;
}

template <class Args>
const char* objection_to(const Args& args) {
  if (!addressable({args.rows, args.columns, args.inner}) || args.columns > max_columns)
    return "a size is negative or too large";
  return args.segments != nullptr && !suits_rows(args) ? "segments go only with plain rows" : nullptr;
}

template <class Args>
std::size_t bytes_for(const Args& args) {
  return objection_to(args) == nullptr && suits_rows(args) ? pieces_bytes(args.rows, args.columns) : 0;
}

template <class Args>
Status run_on_lines(const char* call, void (*queue)(Launcher&, const Args&), const Args& args, Stream stream) {
  Launcher launcher(call, stream);
  queue(launcher, args);
  return launcher.status();
}

template <class Op, class Args>
Status run(const char* call, const Args& args, const Rows& rows, Workspace workspace, Stream stream) {
  if (!holds(workspace, bytes_for(args)))
    return {Status::Code::invalid_argument, call, "the workspace is too small or misaligned"};
  Launcher launcher(call, stream);
  if (rows.losses != nullptr && rows.uniform_share != 0) queue_smoothing(launcher, args.type, rows);
  with_float_type(args.type,
                  [&](auto zero) { queue_rows<decltype(zero), Op>(launcher, args.type, rows, args.path, workspace); });
  return launcher.status();
}

/// Writes whichever outputs are given.
Status cross_entropy(const char* call, const CrossEntropyArgs& args, Workspace workspace, Stream stream) {
  const auto refuse = [&](const char* cause) { return Status(Status::Code::invalid_argument, call, cause); };
  if (const char* cause = objection_to(args)) return refuse(cause);
  if (!(args.smoothing >= 0 && args.smoothing <= 1)) return refuse("smoothing must be from 0 to 1");
  const std::int64_t count = args.rows * args.inner;
  if (count > 0 && args.targets == nullptr && args.probabilities == nullptr) return refuse("targets is null");
  if (count * args.columns > 0 && args.logits == nullptr) return refuse("logits is null");
  if (!suits_rows(args)) return run_on_lines(call, lines::queue_cross_entropy, args, stream);
  return run<CrossEntropy>(call, args,
                           {.count = args.rows,
                            .columns = static_cast<int>(args.columns),
                            .segments = args.segments,
                            .x = args.logits,
                            .out = args.d_logits,
                            .targets = args.targets,
                            .losses = args.losses,
                            .d_losses = args.d_losses,
                            .ignored_target = args.ignored_target,
                            .target_share = 1 - args.smoothing,
                            .uniform_share = args.smoothing != 0 ? args.smoothing / args.columns : 0},
                           workspace, stream);
}

}  // namespace

std::size_t softmax_workspace_bytes(const SoftmaxArgs& args) { return bytes_for(args); }
std::size_t softmax_cross_entropy_workspace_bytes(const CrossEntropyArgs& args) { return bytes_for(args); }

Status softmax(const SoftmaxArgs& args, Workspace workspace, Stream stream) {
  ASSAY_REFUSE(objection_to(args));
  ASSAY_REQUIRE_TENSORS(args.rows * args.columns * args.inner, x, y);
  if (!suits_rows(args)) return run_on_lines(__func__, lines::queue_softmax, args, stream);
  return run<Forward>(__func__, args,
                      {.count = args.rows,
                       .columns = static_cast<int>(args.columns),
                       .segments = args.segments,
                       .x = args.x,
                       .out = args.y},
                      workspace, stream);
}

Status softmax_backward(const SoftmaxArgs& args, Workspace workspace, Stream stream) {
  ASSAY_REFUSE(objection_to(args));
  ASSAY_REQUIRE_TENSORS(args.rows * args.columns * args.inner, x, d_y);
  if (args.d_x == nullptr) return {};
  if (!suits_rows(args)) return run_on_lines(__func__, lines::queue_softmax_backward, args, stream);
  return run<Backward>(__func__, args,
                       {.count = args.rows,
                        .columns = static_cast<int>(args.columns),
                        .segments = args.segments,
                        .x = args.x,
                        .out = args.d_x,
                        .d_y = args.d_y},
                       workspace, stream);
}

Status softmax_cross_entropy(const CrossEntropyArgs& args, Workspace workspace, Stream stream) {
  ASSAY_REQUIRE_TENSOR(losses, args.rows * args.inner);
  CrossEntropyArgs forward = args;
  forward.d_logits = forward.d_probabilities = nullptr;
  return cross_entropy(__func__, forward, workspace, stream);
}

Status softmax_cross_entropy_backward(const CrossEntropyArgs& args, Workspace workspace, Stream stream) {
  if (args.d_logits == nullptr && (args.d_probabilities == nullptr || args.probabilities == nullptr)) return {};
  CrossEntropyArgs backward = args;
  backward.losses = nullptr;
  return cross_entropy(__func__, backward, workspace, stream);
}

Status softmax_cross_entropy_fused(const CrossEntropyArgs& args, Workspace workspace, Stream stream) {
  ASSAY_REQUIRE_TENSOR(losses, args.rows * args.inner);
  return cross_entropy(__func__, args, workspace, stream);
}

}  // namespace assay::kernels
