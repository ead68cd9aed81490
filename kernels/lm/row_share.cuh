#pragma once

// Softmax, its gradient and the cross-entropy hold a row in registers between its one read and its one write. This is
// one thread's share of that work.

#include <algorithm>

#include "assay/kernels/indices.hpp"
#include "kernels/common/launch.cuh"
#include "kernels/common/pack.cuh"
#include "kernels/lm/online_softmax.cuh"
#include "kernels/lm/row_span.cuh"
#include "kernels/lm/tuning.hpp"

namespace assay::kernels::rows {

inline constexpr int held_packs = layer_tuning.softmax_packs_per_thread;
inline constexpr int usual_threads = layer_tuning.softmax_block_threads;
inline constexpr int max_threads = 1024;

template <bool weights, bool targets, int packs_in_all = held_packs, bool keeps = false>
struct Kind {
  static constexpr bool has_weights = weights;  ///< d_y, which takes half of the registers
  static constexpr bool has_targets = targets;
  static constexpr int packs = weights ? packs_in_all / 2 : packs_in_all;
  static constexpr bool keeps_terms = keeps;  ///< The exponentials, rather than take them twice

  /// In a 16-bit type, it parks some of the terms in shared memory.
  using Keeping = Kind<weights, targets, held_packs, true>;
  /// Holds less of a row, and so has registers for all its terms.
  using Light = Kind<weights, targets, held_packs / 2, true>;
  /// For short rows, whose ragged ends would take most of the time of the code for more packs.
  using Short = Kind<weights, targets, weights ? 4 : 2>;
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
  ConstIndices targets{};
  float* losses = nullptr;
  const float* d_losses = nullptr;
  std::int64_t ignored_target = -1;
  float target_share = 1;   ///< What smoothing leaves to the target
  float uniform_share = 0;  ///< What it gives to each class. The losses then start as `queue_smoothing` writes them

  __device__ void store_loss(std::int64_t row, float loss) const {
    losses[row] = uniform_share != 0 ? losses[row] + loss : loss;
  }

  __device__ std::int64_t target(std::int64_t row) const {
    const std::int64_t given = targets.at(row);
    return given == ignored_target ? -1 : given;
  }
};

/// What a row needs besides its values.
struct RowTask {
  RowSpan span{0, -1};
  float upstream = 1;  ///< Scales a cross-entropy's gradient

  template <class Op>
  __device__ static RowTask of(const Rows& rows, std::int64_t row) {
    if (!Op::has_targets) return {{RowSpan::count_of(rows.segments, row, rows.columns), -1}};
    const float upstream = rows.d_losses != nullptr ? rows.d_losses[row] : 1;
    const RowSpan span = RowSpan::with_target(rows.segments, rows.target(row), row, rows.columns);
    return {span, span.count > 0 ? upstream : 0};
  }

  __device__ float loss(const SoftmaxState& all) const {
    return span.count == 0 ? 0 : all.sum == 0 ? infinity : all.max - all.target_logit + logf(all.sum);
  }
};

extern __shared__ uint4 parked_packs[];

/// A thread's slots are its own, so no barrier guards them.
__device__ inline uint4* parking_slot(int i) { return parked_packs + i * blockDim.x + threadIdx.x; }

/// The packs lie on the 16-byte boundaries of x.
template <class T, class Op>
struct Share {
  static constexpr int n = pack_width<T>;

  static constexpr int slots_per_pack = n / pack_width<float>;
  static constexpr int packs_with_room = (held_packs - (Op::has_weights ? Op::packs : 0)) / slots_per_pack;
  static constexpr int packs_parked = Op::keeps_terms ? std::max(Op::packs - packs_with_room, 0) : 0;
  static constexpr int parked_bytes = packs_parked * slots_per_pack * sizeof(uint4);

  int first, step, packs;
  Pack<T> x[Op::packs];
  Pack<T> d_y[Op::has_weights ? Op::packs : 1];
  float terms[Op::keeps_terms ? Op::packs : 1][n];
  float terms_max;

  __device__ Share(const T* row, int piece, int rank, int team, int packs_each)
      : first((piece * team * packs_each + rank) * n - skew_of(row)), step(team * n), packs(packs_each) {}

  template <class Body>
  __device__ void for_packs(Body body) {
#pragma unroll
    for (int i = 0; i < Op::packs; ++i) {
      if (i < packs) body(i, first + i * step);
    }
  }

  __device__ bool lies_within(int count) const { return first >= 0 && first + (packs - 1) * step + n <= count; }

  template <class... Policy>
  __device__ void load(const T* row, const T* weights, int count, Policy... policy) {
    // A warp that took both branches would wait for the first one's loads before it issued the second's.
    if (__all_sync(__activemask(), lies_within(count))) {
      for_packs([&](int i, int column) { x[i] = Pack<T>::load_aligned(row + column, policy...); });
    } else {
      load_packs_within(x, row, first, step, min(count, first + (packs - 1) * step + n), T(-infinity));
    }
    if constexpr (Op::has_weights)
      for_packs([&](int i, int column) { d_y[i] = Pack<T>::load_within(weights, column, count); });
  }

  /// A row's loads don't wait to learn that it is padding, so it is emptied here.
  __device__ void drop_padding(const RowTask& task) {
    if (Op::has_targets && task.span.count == 0) for_packs([&](int i, int) { x[i] = Pack<T>::filled(T(-infinity)); });
  }

  __device__ RowTask take(const Rows& rows, std::int64_t row, bool active = true) {
    const std::int64_t start = row * rows.columns;
    load(static_cast<const T*>(rows.x) + start, static_cast<const T*>(rows.d_y) + start,
         active ? RowSpan::count_of(rows.segments, row, rows.columns) : 0);
    const RowTask task = active ? RowTask::of<Op>(rows, row) : RowTask{};
    drop_padding(task);
    return task;
  }

  /// One thread of each row is its `leader`.
  __device__ void finish(const Rows& rows, std::int64_t row, const SoftmaxState& all, const RowTask& task,
                         bool leader) {
    if (rows.out != nullptr) store(static_cast<T*>(rows.out) + row * rows.columns, rows, all, task);
    if (Op::has_targets && leader && rows.losses != nullptr) rows.store_loss(row, task.loss(all));
  }

  __device__ void park_terms(int i) const {
#pragma unroll
    for (int slot = 0; slot < slots_per_pack; ++slot) {
      uint4 bits;
      memcpy(&bits, terms[i] + slot * pack_width<float>, sizeof bits);
      *parking_slot(i * slots_per_pack + slot) = bits;
    }
  }

  __device__ void fetch_terms(int i) {
#pragma unroll
    for (int slot = 0; slot < slots_per_pack; ++slot) {
      const uint4 bits = *parking_slot(i * slots_per_pack + slot);
      memcpy(terms[i] + slot * pack_width<float>, &bits, sizeof bits);
    }
  }

  __device__ SoftmaxState softmax_state(const RowTask& task) {
    SoftmaxState mine;
    for_packs([&](int i, int column) {
      mine.max = x[i].largest(mine.max);
      if (Op::has_targets && static_cast<unsigned>(task.span.target - column) < n) {
#pragma unroll
        for (int j = 0; j < n; ++j) mine.target_logit = column + j == task.span.target ? x[i][j] : mine.target_logit;
        x[i].forget_unpacked();
      }
    });
    for_packs([&, shift = mine.shift()](int i, int) {
#pragma unroll
      for (int j = 0; j < n; ++j) {
        const float term = exp_of_difference(x[i][j], shift);
        if constexpr (Op::keeps_terms) terms[i][j] = term;
        mine.sum += term;
        if constexpr (Op::has_weights) mine.weighted = fmaf(term, d_y[i][j], mine.weighted);
      }
      if (i < packs_parked) park_terms(i);
      x[i].forget_unpacked();
      if constexpr (Op::has_weights) d_y[i].forget_unpacked();
    });
    terms_max = mine.max;
    return mine;
  }

  __device__ void store(T* row, const Rows& rows, const SoftmaxState& all, const RowTask& task) {
    const int columns = rows.columns;
    const int target = task.span.target;
    const float upstream = task.upstream;
    const float scale = all.reciprocal_sum() * upstream;
    const float of_each = __fmul_rn(upstream, rows.uniform_share);  // The product with the scale is the one to fuse
    const float mean = all.weighted * scale;
    const float terms_scale = Op::keeps_terms ? exp_of_difference(terms_max, all.shift()) * scale : 0;
    for_packs([&, shift = all.shift()](int i, int column) {
      if (i < packs_parked) fetch_terms(i);
      float results[n];
#pragma unroll
      for (int j = 0; j < n; ++j) {
        results[j] = Op::keeps_terms ? terms[i][j] * terms_scale : exp_of_difference(x[i][j], shift) * scale;
        if constexpr (Op::has_targets) results[j] -= of_each;
        if constexpr (Op::has_weights) results[j] *= d_y[i][j] - mean;
      }
      if (Op::has_targets && static_cast<unsigned>(target - column) < n) {
#pragma unroll
        for (int j = 0; j < n; ++j) results[j] -= column + j == target ? upstream * rows.target_share : 0;
      }
      Pack<T>::of(results).store_within(row, column, columns);
    });
    if (isfinite(scale + mean)) return;
      // Columns beyond a segment's count are 0 even in a row that is NaN.
#pragma unroll 1
    for (int i = 0; i < packs * n; ++i) {
      const int column = first + i / n * step + i % n;
      if (column >= task.span.count && column < columns) row[column] = T();
    }
  }
};

/// The most packs that a row touches.
template <class T>
int packs_in_row(const Rows& rows) {
  constexpr int n = pack_width<T>;
  return ceil_div(rows.columns + (rows.columns % n == 0 ? skew_of(static_cast<const T*>(rows.x)) : n - 1), n);
}

/// The least block of which `pieces` hold a row.
template <class Op>
int threads_to_hold(int packs, int pieces, int packs_each = Op::packs) {
  return std::max(2, ceil_div(packs, pieces * packs_each * warp_lanes)) * warp_lanes;
}

}  // namespace assay::kernels::rows
