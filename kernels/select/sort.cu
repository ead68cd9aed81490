// Chains the steps of a sort or a top-k.

#include <algorithm>

#include "assay/kernels/sort.hpp"
#include "kernels/common/arguments.hpp"
#include "kernels/select/ranking_choice.cuh"
#include "kernels/tensor/transpose.cuh"

namespace assay::kernels {
namespace {

/// A warp keeps fewer bytes in flight along a stride, so it takes this many to do the work of one.
constexpr int strided_teams = 4;

/// With no launcher, it only takes the memory that the steps would need.
class Steps {
 public:
  Steps(Launcher* launcher, Arena& arena, const SelectionTuning& selection)
      : launcher_(launcher), arena_(arena), selection_(selection) {}

  void rank(const Ranking& ranking, SortMethod method) {
    switch (method) {
      case SortMethod::counting:
        return queue(queue_counting_sort, ranking);
      case SortMethod::network:
        return queue(queue_network_select, ranking);
      case SortMethod::cluster_maximum:
        return queue(queue_cluster_maximum, ranking);
      case SortMethod::cluster:
        return queue_cluster_select(launcher_, with_contiguous_input(ranking), arena_);
      case SortMethod::tournament:
        return queue_tournament(launcher_, with_contiguous_input(ranking), selection_.tournament, arena_);
      case SortMethod::queue:
      case SortMethod::radix_select:
        return select(ranking, method);
      case SortMethod::threshold:
        return select_then_sort(ranking);
      default:
        return sort(ranking, method);
    }
  }

 private:
  template <class Function, class... Arguments>
  void queue(Function step, const Arguments&... arguments) {
    if (launcher_ != nullptr) step(*launcher_, arguments...);
  }

  void* take(FloatType type, std::int64_t count) { return arena_.take<std::byte>(count * element_bytes(type)); }

  Ranking with_contiguous_input(Ranking ranking) {
    const std::int64_t inner = ranking.in.inner.value();
    if (inner == 1) return ranking;
    void* rows = take(ranking.type, ranking.lines * ranking.in.length);
    queue(queue_transpose, ranking.type, ranking.x, rows, ranking.lines / inner, ranking.in.length, inner);
    ranking.x = rows;
    ranking.in.inner = 1;
    return ranking;
  }

  /// Writes contiguous lines of `length` to the workspace instead.
  Ranking into_workspace(Ranking ranking, int length) {
    ranking.values = take(ranking.type, ranking.lines * length);
    ranking.indices = arena_.take<int>(ranking.lines * length);
    ranking.must_be_sorted = true;
    ranking.out = {length, 1};
    return ranking;
  }

  /// `next`, reading what `previous` wrote.
  static Ranking after(const Ranking& previous, Ranking next) {
    next.x = previous.values;
    next.payload = previous.indices.narrow();
    next.in = next.payload_layout = previous.out;
    return next;
  }

  /// Few long lines are cut into pieces, whose winners a second pass ranks. They stand in order of position, so ties
  /// stay stable.
  void select(Ranking ranking, SortMethod method) {
    const bool by_warp = method == SortMethod::queue;
    if (!by_warp || ranking.k > max_strided_queue_k) ranking = with_contiguous_input(ranking);
    const PieceTuning& cut = by_warp ? selection_.queue : selection_.radix_select;
    const std::int64_t least_piece =
        std::max<std::int64_t>(cut.min_piece, std::int64_t{cut.min_piece_per_k} * ranking.k);
    const std::int64_t teams = std::int64_t{cut.teams_wanted} * (ranking.in.inner.value() > 1 ? strided_teams : 1);
    const auto pieces = static_cast<int>(std::min(teams / ranking.lines, ranking.in.length / least_piece));
    const auto pass = by_warp ? queue_warp_select : queue_radix_select;
    if (pieces <= 1) return queue(pass, ranking);
    Ranking first_pass = into_workspace(ranking, pieces * ranking.k);
    first_pass.pieces = pieces;
    first_pass.piece_length = ranking.in.length / pieces / 8 * 8;  // Keeps every piece aligned as its line is
    queue(pass, first_pass);
    select(after(first_pass, ranking), method);
  }

  void select_then_sort(const Ranking& ranking) {
    const Ranking selection = into_workspace(with_contiguous_input(ranking), ranking.k);
    queue_threshold_select(launcher_, selection, arena_);
    const Ranking rest = after(selection, ranking);
    rank(rest, choose_method(rest, SortMethod::automatic));
  }

  /// Lines with a short stride share their sectors with the blocks beside them, and need no transposing.
  void sort(const Ranking& ranking, SortMethod method) {
    const std::int64_t inner = ranking.out.inner.value();
    if (inner < 4) return sort_directly(ranking, method);
    if (ranking.indices.is_wide()) return sort_directly(with_contiguous_input(ranking), method);
    const Ranking rows = into_workspace(with_contiguous_input(ranking), ranking.k);
    sort_directly(rows, method);
    queue(queue_transpose, ranking.type, rows.values, ranking.values, ranking.lines / inner, inner, ranking.k);
    queue(queue_transpose, FloatType::f32, rows.indices.narrow(), ranking.indices.narrow(), ranking.lines / inner,
          inner, ranking.k);
  }

  void sort_directly(const Ranking& ranking, SortMethod method) {
    if (method == SortMethod::cub) return queue_cub_sort(launcher_, ranking, arena_);
    if (method == SortMethod::onesweep) return queue_onesweep(launcher_, with_contiguous_input(ranking), arena_);
    if (method == SortMethod::warp_sort) return queue(queue_warp_sort, with_contiguous_input(ranking));
    const int length = ranking.in.length;
    const auto least_pieces = static_cast<int>(
        std::max<std::int64_t>(ceil_div(std::int64_t{length}, max_block_sort_length()), runs_to_fill_device(ranking)));
    if (least_pieces == 1) return queue(queue_block_sort, ranking);

    // Full blocks sort the most in a given time, and equal pieces end the soonest when there are few.
    const bool many_lines = ranking.lines >= 4 * Launcher::multiprocessors();
    const int run_length =
        many_lines ? max_block_sort_length() : static_cast<int>(ceil_div(std::int64_t{length}, least_pieces));
    Ranking runs = into_workspace(ranking, length);
    runs.pieces = ceil_div(std::int64_t{length}, run_length);
    runs.k = runs.piece_length = run_length;
    queue(queue_block_sort, runs);
    Ranking spare = least_pieces > 2 ? into_workspace(ranking, length) : runs;
    std::int64_t merged = run_length;
    for (; 2 * merged < length; merged *= 2) {
      spare.k = length;
      queue(queue_merge_runs, after(runs, spare), static_cast<int>(merged));
      std::swap(runs, spare);
    }
    queue(queue_merge_runs, after(runs, ranking), static_cast<int>(merged));
  }

  Launcher* launcher_;
  Arena& arena_;
  SelectionTuning selection_;
};

const char* objection_to_sizes(const SortArgs& args) {
  const AxisView view(args.shape, args.axis);
  if (const char* cause = objection_to_axis(view, args.k)) return cause;
  for (const PieceTuning& cut : {args.tuning.queue, args.tuning.radix_select}) {
    // Smaller pieces could be no longer than their winners, once they are rounded down for alignment.
    if (cut.teams_wanted < 1 || cut.min_piece < 16 || cut.min_piece_per_k < 2)
      return "the tuning's pieces are too small";
  }
  const TournamentTuning& tournament = args.tuning.tournament;
  if (tournament.finalists < 16 || tournament.finalists_per_k < 2) return "the tuning has too few finalists";
  return objection_to(args.method, view.length, kept_of(args.k, view));
}

std::size_t plan(const SortArgs& args, bool sorted, Launcher* launcher, void* memory) {
  const AxisView view(args.shape, args.axis);
  const auto k = static_cast<int>(kept_of(args.k, view));
  if (view.lines() * k == 0) return 0;
  const LineLayout in{static_cast<int>(view.length), view.inner};
  Arena arena(memory);
  const Ranking ranking{.type = args.type,
                        .direction = args.descending ? 1 : -1,
                        .lines = view.lines(),
                        .k = k,
                        .x = args.x,
                        .in = in,
                        .payload = args.payload,
                        .payload_layout = in,
                        .values = args.values,
                        .indices = args.indices,
                        .out = {k, view.inner},
                        .must_be_sorted = sorted};
  Steps(launcher, arena, args.tuning).rank(ranking, choose_method(ranking, args.method));
  return arena.used();
}

Status run(const char* call, const SortArgs& args, bool sorted, Workspace workspace, Stream stream) {
  const auto refuse = [&](const char* cause) { return Status(Status::Code::invalid_argument, call, cause); };
  if (const char* cause = objection_to_sizes(args)) return refuse(cause);
  if (AxisView(args.shape, args.axis).count() == 0 || args.k == 0) return {};
  if (!args.x || !args.values || !args.indices)
    return refuse(!args.x ? "x is null" : !args.values ? "values is null" : "indices is null");
  if (!holds(workspace, plan(args, true, nullptr, nullptr))) return refuse("the workspace is too small or misaligned");
  Launcher launcher(call, stream);
  plan(args, sorted, &launcher, workspace.data);
  return launcher.status();
}

SortArgs as_sort(const TopkArgs& args) {
  return {.type = args.type,
          .shape = args.shape,
          .axis = args.axis,
          .descending = true,
          .k = args.k < 0 ? -2 : args.k,
          .method = args.method,
          .x = args.x,
          .payload = nullptr,
          .values = args.values,
          .indices = args.indices,
          .tuning = args.tuning};
}

}  // namespace

std::size_t sort_workspace_bytes(const SortArgs& args) {
  return objection_to_sizes(args) ? 0 : plan(args, true, nullptr, nullptr);
}
std::size_t topk_workspace_bytes(const TopkArgs& args) { return sort_workspace_bytes(as_sort(args)); }
Status sort(const SortArgs& args, Workspace workspace, Stream stream) {
  return run(__func__, args, true, workspace, stream);
}
Status topk(const TopkArgs& args, Workspace workspace, Stream stream) {
  return run(__func__, as_sort(args), args.sorted, workspace, stream);
}

}  // namespace assay::kernels
