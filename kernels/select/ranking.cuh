#pragma once

// What the sorting and selection kernels share: the order, and where a step reads and writes.

#include "assay/kernels/sort.hpp"
#include "kernels/common/arena.hpp"
#include "kernels/common/arguments.hpp"
#include "kernels/common/divisor.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/pack.cuh"

namespace assay::kernels {

/// Below every element's key.
inline constexpr int no_key = INT_MIN;

/// The larger key comes first. `direction` is 1 for descending and -1 for ascending. The upper half of the key is
/// enough to order a 16-bit type.
template <class T>
__device__ int key_of(T value, int direction) {
  float alike;
  if constexpr (std::is_same_v<T, __half>) {
    alike = __int_as_float(__hisnan(value) ? INT_MAX : __half_as_ushort(value) << 16);
  } else {
    alike = widen(value);
  }
  return ordered(__fadd_rn(alike, 0)) * direction;  // The sum turns -0 into +0, and every NaN into the largest
}

/// A value with this key. Only a zero and a NaN share theirs with others.
template <class T>
__device__ T value_of(int key, int direction) {
  const unsigned bits = __float_as_uint(from_ordered(key * direction));
  return same_bits<T>(static_cast<BitsOf<T>>(bits >> (32 - 8 * sizeof(T))));
}

/// A key as radix sorts want it: the smaller comes first.
__device__ inline unsigned ascending(int key) { return static_cast<unsigned>(key) ^ INT_MAX; }

/// A key and a position in one number, so that no two tie. The larger comes first, and 0 stands for none.
using Candidate = unsigned long long;

__device__ inline Candidate candidate(int key, int position) {
  return Candidate{static_cast<unsigned>(key ^ INT_MIN)} << 32 | static_cast<unsigned>(~position);
}
__device__ inline int key_in(Candidate candidate) { return static_cast<int>(candidate >> 32) ^ INT_MIN; }
__device__ inline int position_in(Candidate candidate) { return ~static_cast<int>(candidate); }

/// One line of a tensor along its axis.
template <class T>
struct Line {
  T* start;
  std::int64_t stride;

  __device__ T& operator[](int position) const { return start[position * stride]; }
};

/// The key mostly tells the value, which saves a scattered read.
template <class T>
__device__ T value_at(Line<const T> line, int position, int key, int direction) {
  return key == 0 || key * direction == INT_MAX ? line[position] : value_of<T>(key, direction);
}

/// [outer,length,inner]
struct LineLayout {
  int length;
  Divisor inner;

  template <class T>
  __device__ Line<T> line(T* data, std::int64_t number) const {
    if (data == nullptr) return {};
    const auto [outer, column] = inner.divide(number);
    return {data + outer * length * inner.value() + column, inner.value()};
  }
};

/// One step: each piece of each line yields its first k, and a line's pieces are laid side by side.
struct Ranking {
  FloatType type;
  int direction;
  std::int64_t lines;
  int k;
  const void* x;
  LineLayout in;
  const int* payload;
  LineLayout payload_layout;
  void* values;
  Indices indices;
  LineLayout out;
  Divisor pieces = 1;
  int piece_length = 0;  ///< The last piece takes what is left, be that more or less
  bool must_be_sorted = true;

  bool should_evict_first() const { return suits_evicting_first(lines * in.length * element_bytes(type)); }

  struct Piece {
    std::int64_t line;
    int first, length, first_rank;
  };

  __device__ Piece piece(std::int64_t line, int number) const {
    const int first = number * piece_length;
    return {line, first, number + 1 == pieces.value() ? in.length - first : piece_length, number * k};
  }

  __device__ Piece piece(std::int64_t number) const {
    const auto [line, in_line] = pieces.divide(number);
    return piece(line, static_cast<int>(in_line));
  }

  template <class T>
  __device__ Line<const T> input(const Piece& of) const {
    const Line<const T> line = in.line(static_cast<const T*>(x), of.line);
    return {&line[of.first], line.stride};
  }
};

/// One line of a step's indices, of either width.
class IndexLine {
 public:
  __device__ IndexLine(const Ranking& ranking, std::int64_t line)
      : is_wide_(ranking.indices.is_wide()),
        start_(is_wide_ ? static_cast<void*>(ranking.out.line(ranking.indices.wide(), line).start)
                        : ranking.out.line(ranking.indices.narrow(), line).start) {}

  __device__ void store(std::int64_t offset, int index) const {
    if (is_wide_) {
      static_cast<std::int64_t*>(start_)[offset] = index;
    } else {
      static_cast<int*>(start_)[offset] = index;
    }
  }

 private:
  bool is_wide_;
  void* start_;
};

/// Writes a piece's results. Ranks and positions count from the piece's start.
template <class T>
class Emitter {
 public:
  __device__ Emitter(const Ranking& ranking, const Ranking::Piece& piece)
      : payload_(ranking.payload_layout.line(ranking.payload, piece.line)),
        values_(ranking.out.line(static_cast<T*>(ranking.values), piece.line)),
        indices_(ranking, piece.line),
        first_(piece.first),
        first_rank_(piece.first_rank) {}

  __device__ void operator()(int rank, T value, int position) const {
    values_[first_rank_ + rank] = value;
    indices_.store((first_rank_ + rank) * values_.stride,
                   payload_.start != nullptr ? payload_[first_ + position] : first_ + position);
  }

 private:
  Line<const int> payload_;
  Line<T> values_;
  IndexLine indices_;
  int first_, first_rank_;
};

inline std::int64_t kept_of(std::int64_t k, const AxisView& view) { return k == -1 ? view.length : k; }

inline const char* objection_to_axis(const AxisView& view, std::int64_t k) {
  if (view.objection != nullptr) return view.objection;
  if (view.length > INT_MAX) return "the axis is too long for 32-bit indices";
  return k < -1 || k > view.length ? "k is negative or beyond the axis" : nullptr;
}

// The steps. Each takes any layout unless it says otherwise.

inline constexpr int max_strided_queue_k = 128;
/// For k up to `max_queue_k`, or that if the lines have a stride, and pieces of at least k.
void queue_warp_select(Launcher& launcher, const Ranking& ranking);

/// For k up to `max_radix_select_k`, pieces of at least k, and contiguous lines.
void queue_radix_select(Launcher& launcher, const Ranking& ranking);

/// On the current device.
bool suits_tournament(const Ranking& ranking);
/// For whole, contiguous lines. With no launcher, it only takes its memory.
void queue_tournament(Launcher* launcher, const Ranking& ranking, const TournamentTuning& tuning, Arena& arena);

/// Whether the current device, and the code that it runs, have them.
bool has_clusters();
/// For k = 1, and whole, contiguous lines shorter than 2^30.
void queue_cluster_maximum(Launcher& launcher, const Ranking& ranking);

/// On the current device.
bool suits_cluster_select(const Ranking& ranking);
/// For whole, contiguous lines. With no launcher, it only takes its memory.
void queue_cluster_select(Launcher* launcher, const Ranking& ranking, Arena& arena);

/// For whole, contiguous lines.
void queue_network_select(Launcher& launcher, const Ranking& ranking);

/// For whole, contiguous lines.
void queue_warp_sort(Launcher& launcher, const Ranking& ranking);

/// For whole lines up to `max_counted_length`.
void queue_counting_sort(Launcher& launcher, const Ranking& ranking);

/// On the current device.
int max_block_sort_length();
void queue_block_sort(Launcher& launcher, const Ranking& ranking);

/// Merges each two neighbours among sorted runs of contiguous lines, keeping the line's first k.
void queue_merge_runs(Launcher& launcher, const Ranking& ranking, int run_length);

/// For whole, contiguous lines, one after the other. With no launcher, it only takes its memory.
void queue_onesweep(Launcher* launcher, const Ranking& ranking, Arena& arena);

/// For whole lines, into contiguous ones with 32-bit indices. The first k keep the order of their positions. With no
/// launcher, it only takes its memory.
void queue_threshold_select(Launcher* launcher, const Ranking& ranking, Arena& arena);

/// For whole lines. With no launcher, it only takes its memory.
void queue_cub_sort(Launcher* launcher, const Ranking& ranking, Arena& arena);

}  // namespace assay::kernels
