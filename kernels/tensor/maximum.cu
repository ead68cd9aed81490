#include "assay/kernels/reduce.hpp"
#include "kernels/common/arguments.hpp"
#include "kernels/tensor/reduction.cuh"

namespace assay::kernels {
namespace {

struct FirstMaximum {
  using Ending = FirstMaximum;
  static constexpr bool reads_more = false;
  struct alignas(8) State {
    float value;
    int index;
  };

  FloatType type;
  void* values;
  int* indices;
  bool empty_axis;

  /// It survives only if every element is -inf, and the first is then the answer.
  __device__ static State identity() { return {-infinity, 0}; }
  __device__ static bool ranks_above(float a, float b) { return !(a <= b) && !isnan(b); }
  __device__ int setting(std::int64_t) const { return 0; }

  __device__ void add(State& best, int, float x, std::int64_t position) const {
    if (ranks_above(x, best.value)) best = {x, static_cast<int>(position)};
  }

  __device__ static State combine(State a, State b) {
    const bool takes_b = b.index < a.index ? !ranks_above(a.value, b.value) : ranks_above(b.value, a.value);
    return takes_b ? b : a;
  }

  __device__ void finish(std::int64_t output, State best) const {
    if (values != nullptr) store_from_float(type, values, output, best.value);
    if (indices != nullptr) indices[output] = empty_axis ? -1 : best.index;
  }
};

}  // namespace

std::size_t reduce_max_workspace_bytes(const ReduceMaxArgs& args) {
  const AxisView view(args.shape, args.axis);
  Arena arena;
  if (view.objection == nullptr) take_partials<FirstMaximum::State>(arena, {view.outer, view.length, view.inner});
  return arena.used();
}

Status reduce_max(const ReduceMaxArgs& args, Workspace workspace, Stream stream) {
  const AxisView view(args.shape, args.axis);
  ASSAY_REFUSE(view.objection);
  ASSAY_REQUIRE(view.length <= INT_MAX, "the axis is too long for 32-bit indices");
  ASSAY_REQUIRE_TENSOR(x, view.count());
  ASSAY_REQUIRE_WORKSPACE(reduce_max_workspace_bytes(args));
  Launcher launcher(__func__, stream);
  with_float_type(args.type, [&](auto zero) {
    reduce<decltype(zero)>(launcher, args.x, {view.outer, view.length, view.inner},
                           static_cast<FirstMaximum::State*>(workspace.data),
                           FirstMaximum{args.type, args.values, args.indices, view.length == 0});
  });
  return launcher.status();
}

}  // namespace assay::kernels
