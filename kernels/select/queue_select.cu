// Top-k by one pass. A warp streams its piece past a running threshold, and merges the few elements that pass it into
// a sorted list.

#include "kernels/select/networks.cuh"
#include "kernels/select/row_keys.cuh"

namespace assay::kernels {
namespace {

constexpr int warps = 8;
constexpr int threads = warps * warp_lanes;
constexpr int waiting_room = 2 * warp_lanes;

__host__ __device__ int queue_length(int k) { return ceil_div(k, warp_lanes) * warp_lanes + waiting_room; }

class WarpQueue {
 public:
  __device__ WarpQueue(Candidate* memory, int k) : waiting_(memory), best_(memory + waiting_room), k_(k) {}

  /// The k-th best that has been merged.
  __device__ Candidate bar() const { return bar_; }

  /// The whole warp calls it. True if the bar may have risen.
  __device__ bool offer(Candidate mine) {
    const unsigned passing = __ballot_sync(whole_warp, mine > bar_);
    if (mine > bar_) waiting_[count_ + __popc(passing & ((1U << lane()) - 1))] = mine;
    count_ += __popc(passing);
    if (count_ < warp_lanes) return false;
    merge();
    return true;
  }

  template <class T>
  __device__ void emit(const Ranking& ranking, const Ranking::Piece& piece) {
    if (count_ > 0) merge();
    const Line<const T> input = ranking.input<T>(piece);
    const Emitter<T> emitter(ranking, piece);
    for (int rank = lane(); rank < k_; rank += warp_lanes)
      emitter(rank, input[position_in(best_[rank])], position_in(best_[rank]));
  }

  __device__ static int lane() { return threadIdx.x % warp_lanes; }

 private:
  /// A warp's worth of the waiting sinks through the list, each stretch of which keeps the better half.
  __device__ void merge() {
    const int taken = min(count_, warp_lanes);
    count_ -= taken;
    __syncwarp();
    Candidate sinking = sort_lanes(lane() < taken ? waiting_[count_ + lane()] : 0);
    for (int first = 0; first < k_; first += warp_lanes) {
      if (first == listed_) {
        best_[first + warp_lanes - 1 - lane()] = sinking;
        listed_ += warp_lanes;
        break;
      }
      const Candidate held = best_[first + lane()];
      best_[first + lane()] = merge_lanes(max(held, sinking), warp_lanes, true);
      if (first + warp_lanes < k_) sinking = merge_lanes(min(held, sinking), warp_lanes, false);
    }
    __syncwarp();
    if (listed_ >= k_) bar_ = best_[k_ - 1];
  }

  Candidate* waiting_;
  Candidate* best_;
  int k_;
  int count_ = 0;
  int listed_ = 0;
  Candidate bar_ = 0;
};

/// Sifts stretches in the order of their positions, so that a later key must beat an earlier one to matter.
class Sieve {
 public:
  WarpQueue queue;

  __device__ Sieve(Candidate* memory, int k) : queue(memory + threadIdx.x / warp_lanes * queue_length(k), k), k_(k) {}

  /// Whether each of the last two stretches beat all before it in every lane.
  __device__ bool is_rising() const { return rises_ == 2; }

  /// Raises the floor to what k elements of a stretch still to come will reach.
  template <int items>
  __device__ void foresee(const int (&keys)[items]) {
    const int reached = __shfl_sync(whole_warp, sort_lanes(largest(keys)), warp_lanes - k_);
    if (reached > floor_) floor_ = reached - 1;
  }

  /// Registers can't be indexed, so `key_at(position)` fetches again the few keys that pass.
  template <class Stretch, int items, class KeyAt>
  __device__ void sift(const int (&keys)[items], int start, KeyAt key_at) {
    const int top = largest(keys);
    const int hopeful_lanes = __popc(__ballot_sync(whole_warp, top > floor_));
    rises_ = hopeful_lanes == warp_lanes && k_ <= warp_lanes ? rises_ + 1 : 0;
    if (hopeful_lanes == 0) return;

    // k lanes each hold an element as large as the k-th of their maxima, which keeps rising data from flooding the
    // queue.
    int least = floor_ + 1;
    if (hopeful_lanes >= k_) least = floor_ = __shfl_sync(whole_warp, sort_lanes(top), warp_lanes - k_);
    unsigned slots = 0;
#pragma unroll
    for (int slot = 0; slot < items; ++slot) {
      if (keys[slot] >= least) slots |= 1U << slot;
    }

    const bool backwards = k_ > warp_lanes && start > 0;  // Does the same for longer lists
    while (__any_sync(whole_warp, slots != 0)) {
      Candidate mine = 0;
      if (slots != 0) {
        const int slot = backwards ? 31 - __clz(slots) : __ffs(slots) - 1;
        const int position = start + Stretch::offset(slot);
        mine = candidate(key_at(position), position);
        slots ^= 1U << slot;
      }
      if (queue.offer(mine) && __any_sync(whole_warp, __popc(slots) > 3))
        slots &= slots_reaching<Stretch>(queue.bar(), keys, start);
    }
    floor_ = max(floor_, key_in(queue.bar()));
  }

 private:
  int k_;
  int floor_ = no_key;  ///< From here on, only larger keys can matter
  int rises_ = 0;
};

extern __shared__ Candidate queues[];

template <class T, int items>
__global__ __launch_bounds__(threads, min_blocks_per_sm(4)) void rows_kernel(Ranking ranking) {
  using Stretch = RowStretch<T, items>;
  grid_dependency_sync();
  const Ranking::Piece piece = ranking.piece(std::int64_t{blockIdx.x} * warps + threadIdx.x / warp_lanes);
  if (piece.line >= ranking.lines) return;
  const T* row = ranking.input<T>(piece).start;
  Sieve sieve(queues, ranking.k);
  for (int start = -skew_of(row); start < piece.length; start += Stretch::length) {
    Stretch stretch;
    int keys[items];
    stretch.load(row, start, piece.length);
    stretch.to_keys(start, piece.length, ranking.direction, keys);
    sieve.sift<Stretch>(keys, start, [&](int position) { return key_of(row[position], ranking.direction); });

    // Data that keeps rising would change the list at every step. A look at its end spares that.
    if (sieve.is_rising() && piece.length - start > 4 * Stretch::length) {
      const int last = start + (piece.length - start - Stretch::length) / Stretch::width * Stretch::width;
      stretch.load(row, last, piece.length);
      stretch.to_keys(last, piece.length, ranking.direction, keys);
      sieve.foresee(keys);
    }
  }
  sieve.queue.emit<T>(ranking, piece);
}

/// A block takes as many neighbouring lines as fill a sector of 32 bytes, one for each warp.
template <class T>
struct ColumnStretch {
  static constexpr int lines = 32 / sizeof(T);
  static constexpr int items = 256 / lines;
  static constexpr int length = items * warp_lanes;
  __device__ static int lane_offset() { return WarpQueue::lane(); }
  __device__ static int slot_offset(int slot) { return slot * warp_lanes; }
  __device__ static int offset(int slot) { return lane_offset() + slot_offset(slot); }
};

/// For an axis with a stride. The block reads its lines together, and deals them to its warps.
template <class T, class Stretch = ColumnStretch<T>>
__global__ __launch_bounds__(Stretch::lines* warp_lanes,
                             min_blocks_per_sm(32 / Stretch::lines)) void columns_kernel(Ranking ranking,
                                                                                         Divisor line_groups) {
  constexpr int items = Stretch::items;
  constexpr int lines = Stretch::lines;
  __shared__ int tile[lines][Stretch::length + warp_lanes / lines];
  grid_dependency_sync();
  const auto [number, group] = line_groups.divide(blockIdx.x);
  const int warp = threadIdx.x / warp_lanes;
  const int read_line = threadIdx.x % lines;
  const int first_read = threadIdx.x / lines;
  const Ranking::Piece piece = ranking.piece(group * lines + warp, static_cast<int>(number));
  const Line<const T> input =
      ranking.input<T>(ranking.piece(min(group * lines + read_line, ranking.lines - 1), static_cast<int>(number)));
  Sieve sieve(queues, ranking.k);
  for (int start = 0; start < piece.length; start += Stretch::length) {
    const int left = piece.length - start - first_read;
    const T* next = &input[start + first_read];
    T loaded[items];
#pragma unroll
    for (int i = 0; i < items; ++i, next += warp_lanes * input.stride) loaded[i] = i * warp_lanes < left ? *next : T();
    __syncthreads();
#pragma unroll
    for (int i = 0; i < items; ++i) {
      tile[read_line][i * warp_lanes + first_read] =
          i * warp_lanes < left ? key_of(loaded[i], ranking.direction) : no_key;
    }
    __syncthreads();
    int keys[items];
#pragma unroll
    for (int slot = 0; slot < items; ++slot) keys[slot] = tile[warp][Stretch::offset(slot)];
    sieve.sift<Stretch>(keys, start, [&](int position) { return tile[warp][position - start]; });
  }
  if (piece.line < ranking.lines) sieve.queue.emit<T>(ranking, piece);
}

}  // namespace

void queue_warp_select(Launcher& launcher, const Ranking& ranking) {
  const int queue_bytes = queue_length(ranking.k) * static_cast<int>(sizeof(Candidate));
  with_float_type(ranking.type, [&](auto zero) {
    using T = decltype(zero);
    if (ranking.in.inner.value() > 1) {
      constexpr int lines = ColumnStretch<T>::lines;
      const std::int64_t groups = ceil_div(ranking.lines, lines);
      launcher.launch_with_shared(columns_kernel<T>, groups * ranking.pieces.value(), lines * warp_lanes,
                                  lines * queue_bytes, ranking, Divisor(groups));
    } else {
      launcher.launch_with_shared(
          ranking.in.length <= RowStretch<T, 8>::length ? rows_kernel<T, 8> : rows_kernel<T, 32>,
          ceil_div(ranking.lines * ranking.pieces.value(), warps), threads, warps * queue_bytes, ranking);
    }
  });
}

}  // namespace assay::kernels
