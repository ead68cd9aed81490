// Sorting and top-k of integers. A short line gets a block's merge sort, and a few longer ones are sorted in such runs.
// The others are sorted together by CUB, a word of the key at a time and last by the number of their line. Long lines
// are first cut down to k where that pays.

#include <cub/block/block_merge_sort.cuh>
#include <cub/thread/thread_search.cuh>

#include "kernels/select/threshold_select.cuh"
#include "kernels/tensor/pair_sort.cuh"

namespace assay::kernels {
namespace {

constexpr int threads = 256;
constexpr int max_merged_length = 4096;
constexpr int short_run = 5 * threads;
constexpr int long_run = 18 * threads;

/// `Bits` is the unsigned type of the same size.
template <class Bits>
struct IntegerKeys {
  using Element = Bits;
  using Key = std::conditional_t<sizeof(Bits) == 8, std::uint64_t, unsigned>;
  static constexpr int bits = 8 * sizeof(Bits);

  Bits flipped;  ///< The sign's bit, and then all of them for a descending order

  __device__ Key operator()(Bits value) const { return static_cast<Bits>(value ^ flipped); }
};

template <class Bits>
struct IntegerRanking {
  IntegerKeys<Bits> keys;
  std::int64_t lines;
  const Bits* x;
  LineLayout in;
  const int* payload;  ///< Optional, and laid out as x
  Bits* values;
  Indices indices;
  LineLayout out;

  __device__ void emit(std::int64_t line, int rank, Bits value, int position) const {
    const int index = payload != nullptr ? in.line(payload, line)[position] : position;
    out.line(values, line)[rank] = value;
    if (indices.is_wide()) {
      out.line(indices.wide(), line)[rank] = index;
    } else {
      out.line(indices.narrow(), line)[rank] = index;
    }
  }
};

/// Sorted stretches of each line, which is padded to a whole number of them.
template <class Bits>
struct Runs {
  int count = 1;
  int length = 0;
  typename IntegerKeys<Bits>::Key* keys = nullptr;  ///< Null where a line is a single run
  int* positions = nullptr;
};

/// The largest key fills the block, and a stable sort leaves that behind the line's own.
template <class Bits, int block_threads, int items>
__global__ __launch_bounds__(block_threads) void merge_kernel(IntegerRanking<Bits> ranking, Runs<Bits> runs) {
  using Key = typename IntegerKeys<Bits>::Key;
  using Sort = cub::BlockMergeSort<Key, block_threads, items, int>;
  __shared__ typename Sort::TempStorage storage;
  launch_dependent_grids();
  grid_dependency_sync();
  const Line<const Bits> line = ranking.in.line(ranking.x, blockIdx.x / runs.count);
  Key keys[items];
  int positions[items];
#pragma unroll
  for (int i = 0; i < items; ++i) {
    positions[i] = blockIdx.x % runs.count * runs.length + threadIdx.x * items + i;
    keys[i] = positions[i] < ranking.in.length ? ranking.keys(line[positions[i]]) : ~Key{0};
  }
  Sort(storage).StableSort(keys, positions, [](Key a, Key b) { return a < b; });
#pragma unroll
  for (int i = 0; i < items; ++i) {
    const int rank = threadIdx.x * items + i;
    if (runs.keys != nullptr) {
      runs.keys[blockIdx.x * runs.length + rank] = keys[i];
      runs.positions[blockIdx.x * runs.length + rank] = positions[i];
    } else if (rank < ranking.out.length) {
      ranking.emit(blockIdx.x, rank, keys[i] ^ ranking.keys.flipped, positions[i]);
    }
  }
}

/// An element's rank is the number of elements before it in all runs, of which each lane of a team searches one.
template <class Bits>
__global__ __launch_bounds__(threads) void interleave_kernel(IntegerRanking<Bits> ranking, Runs<Bits> runs, int team) {
  grid_dependency_sync();
  const int place = (blockIdx.x * threads + threadIdx.x) / team;
  const int searched = threadIdx.x % team;
  const int line = place / runs.length / runs.count;
  const int own = place / runs.length % runs.count;
  const auto key = runs.keys[place];
  const auto* others = runs.keys + (line * runs.count + searched) * runs.length;
  int before = 0;
  if (searched == own) {
    before = place % runs.length;
  } else if (searched < runs.count) {
    before = searched < own ? cub::UpperBound(others, runs.length, key) : cub::LowerBound(others, runs.length, key);
  }
  const int rank = sum_lanes(before, team);
  if (searched == 0 && rank < ranking.out.length)
    ranking.emit(line, rank, key ^ ranking.keys.flipped, runs.positions[place]);
}

template <class Bits>
void queue_merge_sort(Launcher& launcher, const IntegerRanking<Bits>& ranking, int length, Runs<Bits> runs = {}) {
  const std::int64_t blocks = ranking.lines * runs.count;
  if (length <= 64) return launcher.launch(merge_kernel<Bits, 32, 2>, blocks, 32, ranking, runs);
  if (length <= 256) return launcher.launch(merge_kernel<Bits, 64, 4>, blocks, 64, ranking, runs);
  if (length <= short_run) return launcher.launch(merge_kernel<Bits, 256, short_run / 256>, blocks, 256, ranking, runs);
  launcher.launch(merge_kernel<Bits, 512, long_run / 512>, blocks, 512, ranking, runs);
}

/// Takes two launches, but a search of every run for every element. So it declines all but small inputs.
template <class Bits>
bool sort_in_runs(Launcher* launcher, const IntegerRanking<Bits>& ranking, Arena& arena) {
  constexpr std::int64_t max_searches = 1 << 21;
  const int run_length = ranking.in.length <= warp_lanes * short_run ? short_run : long_run;
  if (ranking.in.length > warp_lanes * run_length) return false;
  const int count = ceil_div(ranking.in.length, run_length);
  const int team = power_of_two_for(count, warp_lanes);
  const std::int64_t elements = ranking.lines * count * run_length;
  if (elements * team > max_searches) return false;
  const Runs<Bits> runs{count, run_length, arena.take<typename IntegerKeys<Bits>::Key>(elements),
                        arena.take<int>(elements)};
  if (launcher == nullptr) return true;
  queue_merge_sort(*launcher, ranking, run_length, runs);
  launcher->launch(interleave_kernel<Bits>, elements * team / threads, threads, ranking, runs, team);
  return true;
}

/// Lines that are sorted together. Their elements are numbered one line after another.
struct Batch {
  std::int64_t first_line;
  int count;
  Divisor length;
};

/// The line's number counts as the word after the key's last. `order` is null at first.
template <class Bits>
__global__ __launch_bounds__(threads) void word_kernel(IntegerRanking<Bits> ranking, Batch batch, int word,
                                                       const int* order, PairSort::Pairs pairs) {
  grid_dependency_sync();
  const std::int64_t place = std::int64_t{blockIdx.x} * threads + threadIdx.x;
  if (place >= batch.count) return;
  const int number = order != nullptr ? order[place] : static_cast<int>(place);
  const auto [line, position] = batch.length.divide(number);
  pairs.values[place] = number;
  pairs.keys[place] = static_cast<unsigned>(
      32 * word >= ranking.keys.bits
          ? line
          : ranking.keys(ranking.in.line(ranking.x, batch.first_line + line)[position]) >> 32 * word);
}

template <class Bits>
__global__ __launch_bounds__(threads) void emit_kernel(IntegerRanking<Bits> ranking, Batch batch, const int* order) {
  grid_dependency_sync();
  const std::int64_t place = std::int64_t{blockIdx.x} * threads + threadIdx.x;
  const auto [in_batch, rank] = batch.length.divide(place);
  if (place >= batch.count || rank >= ranking.out.length) return;
  const std::int64_t line = batch.first_line + in_batch;
  const auto position = static_cast<int>(order[place] - (place - rank));
  ranking.emit(line, static_cast<int>(rank), ranking.in.line(ranking.x, line)[position], position);
}

template <class Bits>
void sort_by_words(Launcher* launcher, const IntegerRanking<Bits>& ranking, Arena& arena) {
  constexpr int max_batch_elements = 1 << 22;  // Its scattered reads then stay in L2
  constexpr int bits = IntegerKeys<Bits>::bits;
  const int length = ranking.in.length;
  const auto batch_lines = static_cast<int>(std::clamp<std::int64_t>(max_batch_elements / length, 1, ranking.lines));
  const PairSort sorter(arena, batch_lines * length, 0, 32);
  for (std::int64_t first = 0; launcher != nullptr && first < ranking.lines; first += batch_lines) {
    const auto lines = static_cast<int>(std::min<std::int64_t>(batch_lines, ranking.lines - first));
    const Batch batch{first, lines * length, length};
    const std::int64_t blocks = ceil_div(std::int64_t{batch.count}, threads);
    const int* order = nullptr;
    for (int word = 0; word < ceil_div(bits, 32) + (lines > 1); ++word) {
      launcher->launch(word_kernel<Bits>, blocks, threads, ranking, batch, word, order, sorter.input());
      const int word_bits = 32 * word < bits ? std::min(bits, 32) : 32 - __builtin_clz(lines - 1);
      order = sorter.narrowed(batch.count, word_bits).queue(*launcher).values;
    }
    launcher->launch(emit_kernel<Bits>, blocks, threads, ranking, batch, order);
  }
}

/// With no launcher, it only takes its memory.
template <class Bits>
void rank(Launcher* launcher, IntegerRanking<Bits> ranking, Arena& arena) {
  const int k = ranking.out.length;
  if (ranking.in.length > max_merged_length && k <= ranking.in.length / 2) {
    Bits* values = arena.take<Bits>(ranking.lines * k);
    int* positions = arena.take<int>(ranking.lines * k);
    threshold::queue(launcher, {ranking.lines, k, ranking.x, ranking.in, nullptr, ranking.in, values, positions},
                     ranking.keys, arena);
    ranking.x = values;
    ranking.in = {k, 1};
    ranking.payload = positions;
  }
  if (ranking.in.length > 2 * short_run && sort_in_runs(launcher, ranking, arena)) return;
  if (ranking.in.length > max_merged_length) return sort_by_words(launcher, ranking, arena);
  if (launcher != nullptr) queue_merge_sort(*launcher, ranking, ranking.in.length);
}

template <class Bits>
void rank_as(const IntegerSortArgs& args, const AxisView& view, Launcher* launcher, Arena& arena) {
  const Bits sign = args.is_signed ? Bits{1} << (IntegerKeys<Bits>::bits - 1) : 0;
  rank<Bits>(launcher,
             {{static_cast<Bits>(args.descending ? ~sign : sign)},
              view.lines(),
              static_cast<const Bits*>(args.x),
              {static_cast<int>(view.length), view.inner},
              nullptr,
              static_cast<Bits*>(args.values),
              args.indices,
              {static_cast<int>(kept_of(args.k, view)), view.inner}},
             arena);
}

const char* objection_to(const IntegerSortArgs& args) {
  if (args.bytes != 1 && args.bytes != 2 && args.bytes != 4 && args.bytes != 8) return "bytes is not 1, 2, 4 or 8";
  return objection_to_axis(AxisView(args.shape, args.axis), args.k);
}

std::size_t plan(const IntegerSortArgs& args, Launcher* launcher, void* memory) {
  const AxisView view(args.shape, args.axis);
  if (view.lines() * kept_of(args.k, view) == 0) return 0;
  Arena arena(memory);
  (args.bytes == 1   ? rank_as<std::uint8_t>
   : args.bytes == 2 ? rank_as<std::uint16_t>
   : args.bytes == 4 ? rank_as<std::uint32_t>
                     : rank_as<std::uint64_t>)(args, view, launcher, arena);
  return arena.used();
}

}  // namespace

std::size_t sort_integers_workspace_bytes(const IntegerSortArgs& args) {
  return objection_to(args) != nullptr ? 0 : plan(args, nullptr, nullptr);
}

Status sort_integers(const IntegerSortArgs& args, Workspace workspace, Stream stream) {
  ASSAY_REFUSE(objection_to(args));
  ASSAY_REQUIRE_TENSORS(args.k == 0 ? 0 : AxisView(args.shape, args.axis).count(), x, values, indices);
  ASSAY_REQUIRE_WORKSPACE(plan(args, nullptr, nullptr));
  Launcher launcher(__func__, stream);
  plan(args, &launcher, workspace.data);
  return launcher.status();
}

}  // namespace assay::kernels
