// A thread takes a few neighbouring lines, and a team of threads shares their classes. Each holds one round of its
// share in registers, so only a line of several rounds is read a second time.

#include "kernels/common/arguments.hpp"
#include "kernels/common/divisor.cuh"
#include "kernels/common/pack.cuh"
#include "kernels/lm/online_softmax.cuh"
#include "kernels/lm/softmax_lines.cuh"

namespace assay::kernels::lines {
namespace {

constexpr int min_threads = 256;
constexpr int max_threads = 512;
constexpr int max_width = 4;

enum class Op { softmax, softmax_backward, loss_of_classes, loss_of_probabilities };

struct Tensors {
  const void* x;
  const void* second;  ///< d_y, or the target's probabilities
  void* out;
};

/// A thread's lines are a group. In a block, `near` neighbouring groups lie side by side, then come the ranks of their
/// teams, and then further groups.
struct Geometry {
  std::int64_t groups;
  Divisor inner_groups;
  std::int64_t outer_stride, stride;
  int positions;
  bool folds;  ///< Where inner is 1, a thread takes neighbouring classes of one line instead
  int near_bits, team_bits;
};

template <class T, int width, Op op>
class Group {
 public:
  static constexpr bool has_second = op == Op::softmax_backward || op == Op::loss_of_probabilities;
  static constexpr bool is_loss = op == Op::loss_of_classes || op == Op::loss_of_probabilities;
  static constexpr int held = width == 1 ? (is_loss && has_second ? 8 : 16) : has_second && sizeof(T) == 4 ? 4 : 8;

  __device__ Group(const Geometry& geometry, const Tensors& tensors, const CrossEntropyArgs& loss)
      : geometry_(geometry), tensors_(tensors), loss_(loss) {
    const int near = threadIdx.x & ((1 << geometry.near_bits) - 1);
    const int far = threadIdx.x >> (geometry.near_bits + geometry.team_bits);
    const std::int64_t group =
        std::int64_t{blockIdx.x} * (blockDim.x >> geometry.team_bits) + (far << geometry.near_bits) + near;
    const auto [outer, inner_group] = geometry.inner_groups.divide(group);
    rank_ = threadIdx.x >> geometry.near_bits & ((1 << geometry.team_bits) - 1);
    start_ = outer * geometry.outer_stride + inner_group * width;
    first_line_ = geometry.folds ? group : group * width;
    end_ = group < geometry.groups ? geometry.positions : 0;
#pragma unroll
    for (int j = 0; j < width; ++j) {
      max_[j] = -infinity;
      if constexpr (op == Op::loss_of_classes) {
        const std::int64_t given = end_ > 0 ? loss.targets.at(line(j)) : -1;
        target_[j] = given != loss.ignored_target && given >= 0 && given < loss.columns ? static_cast<int>(given) : -1;
      }
    }
  }

  __device__ void run() {
    const int round_length = held << geometry_.team_bits;
    int first = 0;
    for (;; first += round_length) {
      load(first);
      add_round(first);
      if (first + round_length >= geometry_.positions) break;
    }
    join_team();
    if constexpr (is_loss) store_losses();
    if (tensors_.out == nullptr && loss_.d_probabilities == nullptr) return;
    // Backwards, since the last round is still held and those before it may be in L2.
    for (store_round(first); first > 0; store_round(first)) load(first -= round_length);
  }

 private:
  using Values = Pack<T, width>;

  __device__ std::int64_t line(int j) const { return first_line_ + (geometry_.folds ? 0 : j); }
  __device__ int class_at(int position, int j) const { return geometry_.folds ? position * width + j : position; }
  __device__ float shift(int j) const { return max_[j] == -infinity ? 0 : max_[j]; }
  __device__ bool is_counted(int j) const { return op != Op::loss_of_classes || target_[j] >= 0; }
  __device__ float log_sum(int j) const { return sum_[j] == 0 ? 0 : logf(sum_[j]); }

  __device__ float class_weight(int position, int j) const {
    return loss_.class_weights != nullptr ? __ldg(loss_.class_weights + class_at(position, j)) : 1;
  }

  /// What a class's -ln(p) counts for in the loss.
  __device__ float share(int i, int position, int j, float uniform) const {
    float wanted;
    if constexpr (has_second) {
      wanted = second_[i][j];
    } else {
      wanted = class_at(position, j) == target_[j];
    }
    return class_weight(position, j) * fmaf(wanted, 1 - loss_.smoothing, uniform);
  }

  __device__ float uniform_share() const { return is_loss ? loss_.smoothing / static_cast<int>(loss_.columns) : 0; }

  /// Calls `body(i, position, offset)`.
  template <class Body>
  __device__ void for_held(int first, Body body) const {
    std::int64_t offset = start_ + (first + rank_) * geometry_.stride;
#pragma unroll
    for (int i = 0; i < held; ++i, offset += geometry_.stride << geometry_.team_bits) {
      if (const int position = first + (i << geometry_.team_bits) + rank_; position < end_) body(i, position, offset);
    }
  }

  __device__ void load(int first) {
    for_held(first, [&](int i, int, std::int64_t offset) {
      x_[i] = Values::load_aligned(static_cast<const T*>(tensors_.x) + offset);
      if constexpr (has_second) second_[i] = Values::load_aligned(static_cast<const T*>(tensors_.second) + offset);
    });
  }

  __device__ void raise_max(const float (&raised)[width]) {
#pragma unroll
    for (int j = 0; j < width; ++j) {
      const float factor = max_[j] == raised[j] ? 1 : exp_of_difference(max_[j], raised[j]);
      const float old_shift = shift(j);
      max_[j] = raised[j];
      sum_[j] *= factor;
      if (op == Op::softmax_backward) weighted_[j] *= factor;
      if (is_loss && mass_[j] != 0) weighted_[j] = fmaf(mass_[j], shift(j) - old_shift, weighted_[j]);
    }
  }

  __device__ void add_round(int first) {
    float raised[width];
    memcpy(raised, max_, sizeof raised);
    for_held(first, [&](int i, int, std::int64_t) {
#pragma unroll
      for (int j = 0; j < width; ++j) raised[j] = fmaxf(raised[j], x_[i][j]);
      x_[i].forget_unpacked();
    });
    raise_max(raised);
    for_held(first, [&, uniform = uniform_share()](int i, int position, std::int64_t) {
#pragma unroll
      for (int j = 0; j < width; ++j) {
        const float term = exp_of_difference(x_[i][j], shift(j));
        sum_[j] += term;
        if constexpr (op == Op::softmax_backward) weighted_[j] = fmaf(term, second_[i][j], weighted_[j]);
        if constexpr (is_loss) {
          const float own = share(i, position, j, uniform);
          mass_[j] += own;
          if (own != 0) weighted_[j] = fmaf(own, shift(j) - x_[i][j], weighted_[j]);
        }
      }
      x_[i].forget_unpacked();
      if constexpr (has_second) second_[i].forget_unpacked();
    });
  }

  /// The whole block calls it, and all of a team get the same bits.
  template <class Combine>
  __device__ void over_team(float (&values)[width], Combine combine) const {
    __shared__ float posted[width][max_threads];
    const int near = 1 << geometry_.near_bits;
    const int span = near << geometry_.team_bits;
    if (geometry_.folds) {
#pragma unroll
      for (int j = 1; j < width; ++j) values[0] = combine(values[0], values[j]);
#pragma unroll
      for (int j = 1; j < width; ++j) values[j] = values[0];
    }
    for (int distance = near; distance < min(span, warp_lanes); distance *= 2) {
#pragma unroll
      for (float& value : values) value = combine(value, __shfl_xor_sync(whole_warp, value, distance));
    }
    if (span <= warp_lanes) return;
    __syncthreads();
#pragma unroll
    for (int j = 0; j < width; ++j) posted[j][threadIdx.x] = values[j];
    __syncthreads();
    const int first = (threadIdx.x & -span) + threadIdx.x % warp_lanes;
#pragma unroll
    for (int j = 0; j < width; ++j) values[j] = posted[j][first];
    for (int other = first + warp_lanes; other < first + span; other += warp_lanes) {
#pragma unroll
      for (int j = 0; j < width; ++j) values[j] = combine(values[j], posted[j][other]);
    }
  }

  __device__ void join_team() {
    const auto plus = [](float a, float b) { return a + b; };
    float raised[width];
    memcpy(raised, max_, sizeof raised);
    over_team(raised, [](float a, float b) { return fmaxf(a, b); });
    raise_max(raised);
    over_team(sum_, plus);
    if (op == Op::softmax_backward || (is_loss && loss_.losses != nullptr)) over_team(weighted_, plus);
    if (is_loss) over_team(mass_, plus);
  }

  __device__ void store_losses() const {
    if (loss_.losses == nullptr || rank_ > 0 || first_line_ >= loss_.rows * loss_.inner) return;
#pragma unroll
    for (int j = 0; j < width; ++j) {
      if (j == 0 || !geometry_.folds)
        loss_.losses[line(j)] = is_counted(j) ? fmaf(mass_[j], log_sum(j), weighted_[j]) : 0;
    }
  }

  __device__ void store_round(int first) const {
    float reciprocal[width];
    float upstream[width];
#pragma unroll
    for (int j = 0; j < width; ++j) {
      reciprocal[j] = sum_[j] == 0 ? 0 : 1 / sum_[j];
      upstream[j] = is_loss && loss_.d_losses != nullptr && end_ > 0 ? loss_.d_losses[line(j)] : 1;
    }
    for_held(tensors_.out != nullptr ? first : end_, [&, uniform = uniform_share()](int i, int position,
                                                                                    std::int64_t offset) {
      float results[width];
#pragma unroll
      for (int j = 0; j < width; ++j) {
        results[j] = exp_of_difference(x_[i][j], shift(j)) * reciprocal[j];
        if constexpr (op == Op::softmax_backward) results[j] *= second_[i][j] - weighted_[j] * reciprocal[j];
        if constexpr (is_loss)
          results[j] = is_counted(j) ? upstream[j] * fmaf(mass_[j], results[j], -share(i, position, j, uniform)) : 0;
      }
      Values::of(results).store_aligned(static_cast<T*>(tensors_.out) + offset);
    });
    if (op == Op::loss_of_probabilities && loss_.d_probabilities != nullptr) store_targets_gradient(first, upstream);
  }

  __device__ void store_targets_gradient(int first, const float (&upstream)[width]) const {
    for_held(first, [&](int i, int position, std::int64_t offset) {
      float results[width];
#pragma unroll
      for (int j = 0; j < width; ++j)
        results[j] =
            upstream[j] * class_weight(position, j) * (1 - loss_.smoothing) * (shift(j) - x_[i][j] + log_sum(j));
      Values::of(results).store_aligned(static_cast<T*>(loss_.d_probabilities) + offset);
    });
  }

  const Geometry& geometry_;
  const Tensors& tensors_;
  const CrossEntropyArgs& loss_;
  int rank_, end_;
  std::int64_t start_, first_line_;
  Values x_[held];
  Values second_[has_second ? held : 1];
  int target_[width];

  float max_[width];
  float sum_[width] = {};       ///< Of exp(x - max)
  float weighted_[width] = {};  ///< The same with d_y on each term, or in a loss the sum of share (max - x)
  float mass_[width] = {};      ///< Of the shares
};

template <class T, int width, Op op>
__global__ __launch_bounds__(
    max_threads, min_blocks_per_sm(Group<T, width, op>::is_loss&& width > 1
                                       ? 1
                                       : 2)) void lines_kernel(const __grid_constant__ Geometry geometry,
                                                               const __grid_constant__ Tensors tensors,
                                                               const __grid_constant__ CrossEntropyArgs loss) {
  grid_dependency_sync();
  Group<T, width, op>(geometry, tensors, loss).run();
}

template <class T, int width, Op op, class Args>
void queue_groups(Launcher& launcher, const Args& args, const Tensors& tensors, const CrossEntropyArgs& loss) {
  constexpr int group_bytes = width * sizeof(T);
  constexpr int cache_line = 128;
  constexpr int sector = 32;
  const bool folds = width > 1 && args.inner == 1;
  const std::int64_t inner_groups = folds ? 1 : args.inner / width;
  const std::int64_t groups = args.rows * inner_groups;
  const auto positions = static_cast<int>(folds ? args.columns / width : args.columns);
  const int team_wanted = power_of_two_for(ceil_div(positions, Group<T, width, op>::held), max_threads);
  int near = power_of_two_for(inner_groups, std::min(cache_line / group_bytes, warp_lanes));
  // Narrower accesses cost less than reading twice, or than idle multiprocessors.
  while (near * group_bytes > sector && near * team_wanted > max_threads &&
         (near * group_bytes == cache_line || groups / near < 2 * Launcher::multiprocessors())) {
    near /= 2;
  }
  const int team = std::min(team_wanted, max_threads / near);
  const int threads = std::max(near * team, min_threads);
  const Geometry geometry{groups,    inner_groups, args.columns * args.inner, folds ? width : args.inner,
                          positions, folds,        __builtin_ctz(near),       __builtin_ctz(team)};
  launcher.launch(lines_kernel<T, width, op>, ceil_div(groups, threads / team), threads, geometry, tensors, loss);
}

template <Op op, class Args>
void queue(Launcher& launcher, const Args& args, const Tensors& tensors, const CrossEntropyArgs& loss = {}) {
  auto low_bits = static_cast<std::uintptr_t>((args.inner == 1 ? args.columns : args.inner) * element_bytes(args.type));
  for (const void* address :
       std::initializer_list<const void*>{tensors.x, tensors.second, tensors.out, loss.d_probabilities})
    low_bits |= reinterpret_cast<std::uintptr_t>(address);
  with_float_type(args.type, [&](auto zero) {
    using T = decltype(zero);
    low_bits % (max_width * sizeof(T)) == 0 ? queue_groups<T, max_width, op>(launcher, args, tensors, loss)
                                            : queue_groups<T, 1, op>(launcher, args, tensors, loss);
  });
}

}  // namespace

void queue_softmax(Launcher& launcher, const SoftmaxArgs& args) {
  queue<Op::softmax>(launcher, args, {args.x, nullptr, args.y});
}

void queue_softmax_backward(Launcher& launcher, const SoftmaxArgs& args) {
  queue<Op::softmax_backward>(launcher, args, {args.x, args.d_y, args.d_x});
}

void queue_cross_entropy(Launcher& launcher, const CrossEntropyArgs& args) {
  const Tensors tensors{args.logits, args.probabilities, args.d_logits};
  args.probabilities != nullptr ? queue<Op::loss_of_probabilities>(launcher, args, tensors, args)
                                : queue<Op::loss_of_classes>(launcher, args, tensors, args);
}

}  // namespace assay::kernels::lines
