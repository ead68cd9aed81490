#include "assay/kernels/reduce.hpp"
#include "kernels/common/arguments.hpp"
#include "kernels/tensor/sum.cuh"

namespace assay::kernels {
namespace {

struct LowPower {
  bool squared;
  __device__ float operator()(float sum, float x) const { return fmaf(x, squared ? x : 1, sum); }
};

struct Exponential {
  __device__ float operator()(float sum, float x) const { return sum + expf(x); }
};

struct AnyTerm {
  float power;
  bool exp;

  __device__ __noinline__ static float of(float x, float power, bool exp) {
    return exp ? expf(powf(x, power)) : powf(x, power);
  }
  __device__ float operator()(float sum, float x) const { return sum + of(x, power, exp); }
};

template <class T, class AddTerm>
struct ShiftedSum : SumEnding {
  const T* shift;
  AddTerm add_term;

  __device__ float setting(std::int64_t output) const { return shift != nullptr ? widen(shift[output]) : 0; }
  __device__ void add(float& sum, float shifted_by, float x, std::int64_t) const {
    sum = add_term(sum, x - shifted_by);
  }
};

template <class AddTerm>
void queue_terms(Launcher& launcher, FloatType type, const void* x, const void* shift, const ReductionShape& shape,
                 float* partials, const SumEnding& ending, AddTerm add_term) {
  with_float_type(type, [&](auto zero) {
    using T = decltype(zero);
    reduce<T>(launcher, x, shape, partials, ShiftedSum<T, AddTerm>{ending, static_cast<const T*>(shift), add_term});
  });
}

/// b [outer,R,C] loses the longer of its two summed axes first, which leaves the least to store between the steps.
struct RowSumsPlan {
  ReductionShape first, second;
  bool one_step;
  float *between, *first_partials, *second_partials;

  RowSumsPlan(const AxisView& view, Arena& arena)
      : first(view.inner >= view.outer ? ReductionShape{view.outer * view.length, view.inner, 1}
                                       : ReductionShape{1, view.outer, view.length * view.inner}),
        second(view.inner >= view.outer ? ReductionShape{1, view.outer, view.length}
                                        : ReductionShape{view.length, view.inner, 1}),
        one_step(second.length == 1),
        between(arena.take<float>(one_step ? 0 : first.outputs())),
        first_partials(take_partials<float>(arena, first)),
        second_partials(take_partials<float>(arena, second)) {}
};

}  // namespace

void queue_sum(Launcher& launcher, FloatType type, const void* x, const ReductionShape& shape, float* partials,
               const SumEnding& ending) {
  queue_terms(launcher, type, x, nullptr, shape, partials, ending, LowPower{false});
}

std::size_t reduce_sum_workspace_bytes(const ReduceSumArgs& args) {
  const AxisView view(args.shape, args.axis);
  Arena arena;
  if (view.objection == nullptr) take_partials<float>(arena, {view.outer, view.length, view.inner});
  return arena.used();
}

Status reduce_sum(const ReduceSumArgs& args, Workspace workspace, Stream stream) {
  const AxisView view(args.shape, args.axis);
  ASSAY_REFUSE(view.objection);
  ASSAY_REQUIRE_TENSOR(x, view.count());
  ASSAY_REQUIRE_TENSOR(y, view.lines());
  ASSAY_REQUIRE_WORKSPACE(reduce_sum_workspace_bytes(args));
  Launcher launcher(__func__, stream);
  const auto queue = [&](auto add_term) {
    queue_terms(launcher, args.type, args.x, args.shift, {view.outer, view.length, view.inner},
                static_cast<float*>(workspace.data), {args.type, args.y}, add_term);
  };
  if (!args.exp && (args.power == 1 || args.power == 2)) {
    queue(LowPower{args.power == 2});
  } else if (args.power == 1) {
    queue(Exponential{});
  } else {
    queue(AnyTerm{args.power, args.exp});
  }
  return launcher.status();
}

std::size_t add_row_sums_workspace_bytes(const AddRowSumsArgs& args) {
  const AxisView view(args.shape, -2);
  Arena arena;
  if (view.objection == nullptr) RowSumsPlan(view, arena);
  return arena.used();
}

Status add_row_sums(const AddRowSumsArgs& args, Workspace workspace, Stream stream) {
  ASSAY_REQUIRE(args.shape.rank() >= 2, "the shape needs rows and columns");
  const AxisView view(args.shape, -2);
  ASSAY_REFUSE(view.objection);
  ASSAY_REQUIRE_TENSORS(view.length, a, c);
  ASSAY_REQUIRE_TENSOR(b, view.count());
  ASSAY_REQUIRE_WORKSPACE(add_row_sums_workspace_bytes(args));
  Arena arena(workspace.data);
  const RowSumsPlan plan(view, arena);
  const SumEnding ending{.type = args.type, .y = args.c, .scale = args.beta, .addend = args.a, .addend_scale = 1};
  Launcher launcher(__func__, stream);
  queue_sum(launcher, args.type, args.b, plan.first, plan.first_partials,
            plan.one_step ? ending : SumEnding{FloatType::f32, plan.between});
  if (!plan.one_step) queue_sum(launcher, FloatType::f32, plan.between, plan.second, plan.second_partials, ending);
  return launcher.status();
}

}  // namespace assay::kernels
