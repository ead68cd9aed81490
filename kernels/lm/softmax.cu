// Softmax and cross-entropy. A row goes to some lanes of a warp, to a block, or to several blocks.

#include "assay/kernels/softmax.hpp"
#include "kernels/common/arguments.hpp"
#include "kernels/lm/row_piece.cuh"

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
  if (threadIdx.x == 0) rows.losses[row] = task.loss(all);
}

template <class T, class Op>
void queue_rows(Launcher& launcher, FloatType type, const Rows& rows, SoftmaxPath path, Workspace workspace) {
  const auto kernel = softmax_kernel<T, Op>;
  const int packs = packs_in_row<T>(rows);
  if (packs <= warp_lanes * Op::packs) {
    const int team = std::max(power_of_two_for(ceil_div(packs, Op::packs), warp_lanes), power_of_two_for(packs / 4, 8));
    return launcher.launch(kernel, ceil_div(rows.count, usual_threads / team), usual_threads, rows, team,
                           ceil_div(packs, team));
  }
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

template <class Args>
bool sizes_fit(const Args& args) {
  return addressable({args.rows, args.columns}) && args.columns <= max_columns;
}

template <class Args>
std::size_t bytes_for(const Args& args) {
  return sizes_fit(args) ? pieces_bytes(args.rows, args.columns) : 0;
}

template <class Op, class Args>
Status run(const char* call, const Args& args, const Rows& rows, Workspace workspace, Stream stream) {
  if (!holds(workspace, bytes_for(args)))
    return {Status::Code::invalid_argument, call, "the workspace is too small or misaligned"};
  Launcher launcher(call, stream);
  with_float_type(args.type,
                  [&](auto zero) { queue_rows<decltype(zero), Op>(launcher, args.type, rows, args.path, workspace); });
  return launcher.status();
}

Status cross_entropy(const char* call, const CrossEntropyArgs& args, float* losses, void* d_logits, Workspace workspace,
                     Stream stream) {
  const auto refuse = [&](const char* cause) { return Status(Status::Code::invalid_argument, call, cause); };
  if (!sizes_fit(args)) return refuse("a size is negative or too large");
  if (args.rows > 0 && args.targets == nullptr) return refuse("targets is null");
  if (args.rows * args.columns > 0 && args.logits == nullptr) return refuse("logits is null");
  return run<CrossEntropy>(call, args,
                           {.count = args.rows,
                            .columns = static_cast<int>(args.columns),
                            .segments = args.segments,
                            .x = args.logits,
                            .out = d_logits,
                            .targets = args.targets,
                            .losses = losses,
                            .d_losses = args.d_losses,
                            .ignored_target = args.ignored_target},
                           workspace, stream);
}

}  // namespace

std::size_t softmax_workspace_bytes(const SoftmaxArgs& args) { return bytes_for(args); }
std::size_t softmax_cross_entropy_workspace_bytes(const CrossEntropyArgs& args) { return bytes_for(args); }

Status softmax(const SoftmaxArgs& args, Workspace workspace, Stream stream) {
  ASSAY_REQUIRE(sizes_fit(args), "a size is negative or too large");
  ASSAY_REQUIRE_TENSORS(args.rows * args.columns, x, y);
  return run<Forward>(__func__, args,
                      {.count = args.rows,
                       .columns = static_cast<int>(args.columns),
                       .segments = args.segments,
                       .x = args.x,
                       .out = args.y},
                      workspace, stream);
}

Status softmax_backward(const SoftmaxArgs& args, Workspace workspace, Stream stream) {
  ASSAY_REQUIRE(sizes_fit(args), "a size is negative or too large");
  ASSAY_REQUIRE_TENSORS(args.rows * args.columns, x, d_y);
  if (args.d_x == nullptr) return {};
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
