// Losses of probabilities that are already known, and errors of scores.

#include "assay/kernels/reduce.hpp"
#include "assay/kernels/softmax.hpp"
#include "kernels/lm/row_span.cuh"
#include "kernels/tensor/sum.cuh"
#include "kernels/tensor/unary.cuh"

namespace assay::kernels {
namespace {

constexpr int threads = 256;
constexpr float least_probability = 2.35099e-38F;

__global__ void losses_kernel(NgramLossArgs args) {
  grid_dependency_sync();
  const std::int64_t row = std::int64_t{blockIdx.x} * threads + threadIdx.x;
  if (row >= args.rows) return;
  const RowSpan span = RowSpan::with_target(args.segments, args.targets[row], row, static_cast<int>(args.columns));
  args.losses[row] =
      span.count == 0
          ? 0
          : -logf(at_least(load_as_float(args.type, args.probs, row * args.columns + span.target), least_probability));
}

/// For each element, whether it takes part and whether it is the target.
struct Roles {
  struct Role {
    bool inside, target;
  };

  struct Masks {
    unsigned inside, target;
    __device__ Role operator[](int i) const { return {(inside >> i & 1) != 0, (target >> i & 1) != 0}; }
  };

  const int* segments;
  const int* targets;
  Divisor columns;

  template <int n>
  __device__ Masks load(std::int64_t i) const {
    const auto length = static_cast<int>(columns.value());
    auto [row, column] = columns.divide(i);
    Masks masks{};
    for (int row_start = -static_cast<int>(column); row_start < n; row_start += length, ++row) {
      const RowSpan span = RowSpan::with_target(segments, targets[row], row, length);
      const auto below = [](int place) { return (1U << min(max(place, 0), n)) - 1; };
      masks.inside |= below(row_start + span.count) & ~below(row_start);
      if (span.count > 0) masks.target |= below(row_start + span.target + 1) & ~below(row_start + span.target);
    }
    return masks;
  }
};

struct MinusOneHot {
  __device__ float operator()(float p, Roles::Role role) const { return role.target ? p - 1 : role.inside ? p : 0; }
};

__global__ void count_kernel(ClassErrorsArgs args, const int* firsts) {
  grid_dependency_sync();
  const std::int64_t row = std::int64_t{blockIdx.x} * threads + threadIdx.x;
  const int target = row < args.rows ? args.targets[row] : -1;
  const int errors = __syncthreads_count(target >= 0 && target < args.columns && firsts[row] != target);
  if (threadIdx.x == 0) atomicAdd(reinterpret_cast<unsigned long long*>(args.count), errors);
}

struct ErrorsPlan {
  ReduceMaxArgs maxima;
  Workspace scratch;

  ErrorsPlan(const ClassErrorsArgs& args, Arena& arena)
      : maxima{.type = args.type,
               .shape = {args.rows, args.columns},
               .axis = 1,
               .x = args.scores,
               .values = nullptr,
               .indices = arena.take<int>(args.rows)},
        scratch(arena.take_workspace(reduce_max_workspace_bytes(maxima))) {}
};

template <class Args>
bool sizes_fit(const Args& args) {
  return addressable({args.rows, args.columns}) && args.columns <= max_columns;
}

}  // namespace

std::size_t ngram_loss_workspace_bytes(const NgramLossArgs& args) {
  return reduce_sum_workspace_bytes({FloatType::f32, {args.rows}});
}

Status ngram_loss(const NgramLossArgs& args, Workspace workspace, Stream stream) {
  ASSAY_REQUIRE(sizes_fit(args), "a size is negative or too large");
  ASSAY_REQUIRE_TENSOR(probs, args.rows * args.columns);
  ASSAY_REQUIRE_TENSORS(args.rows, targets, losses);
  ASSAY_REQUIRE_WORKSPACE(ngram_loss_workspace_bytes(args));
  return launch_typed(__func__, args.type, stream, [&](Launcher& launcher, auto zero) {
    using T = decltype(zero);
    launcher.launch(losses_kernel, ceil_div(args.rows, threads), threads, args);
    if (args.grad != nullptr) {
      transform<T>(launcher, args.grad, args.rows * args.columns, MinusOneHot{}, Plain<T>(args.probs),
                   Roles{args.segments, args.targets, args.columns});
    }
    if (args.total == nullptr) return;
    queue_sum(launcher, FloatType::f32, args.losses, {1, args.rows, 1}, static_cast<float*>(workspace.data),
              {.type = FloatType::f32, .y = args.total, .scale = 1, .addend = args.total, .addend_scale = 1});
  });
}

std::size_t class_errors_workspace_bytes(const ClassErrorsArgs& args) {
  Arena arena;
  if (sizes_fit(args)) ErrorsPlan(args, arena);
  return arena.used();
}

Status class_errors(const ClassErrorsArgs& args, Workspace workspace, Stream stream) {
  ASSAY_REQUIRE(sizes_fit(args), "a size is negative or too large");
  ASSAY_REQUIRE_TENSOR(scores, args.rows * args.columns);
  ASSAY_REQUIRE_TENSOR(targets, args.rows);
  ASSAY_REQUIRE_TENSOR(count, 1);
  ASSAY_REQUIRE_WORKSPACE(class_errors_workspace_bytes(args));
  Arena arena(workspace.data);
  const ErrorsPlan plan(args, arena);
  ASSAY_TRY(ASSAY_CUDA(cudaMemsetAsync, args.count, 0, sizeof *args.count, stream));
  ASSAY_TRY(reduce_max(plan.maxima, plan.scratch, stream));
  Launcher launcher(__func__, stream);
  launcher.launch(count_kernel, ceil_div(args.rows, threads), threads, args, plan.maxima.indices);
  return launcher.status();
}

}  // namespace assay::kernels
