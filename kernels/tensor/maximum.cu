#include "assay/kernels/reduce.hpp"
#include "kernels/common/arguments.hpp"
#include "kernels/tensor/reduction.cuh"

namespace assay::kernels {
namespace {

/// Inline, its registers would make the compiler wait for each batch's first loads before it issues the last.
__device__ __noinline__ float element_of(FloatType type, const void* x, std::int64_t length, std::int64_t inner,
                                         std::int64_t output, int index) {
  return load_as_float(type, x, (output / inner * length + index) * inner + output % inner);
}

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
  const void* x;
  std::int64_t length;
  std::int64_t inner;

  /// It survives only if every element is -inf, and the first is then the answer.
  __device__ static State identity() { return {-infinity, 0}; }
  __device__ static bool same(float a, float b) { return __float_as_int(a) == __float_as_int(b); }
  __device__ int setting(std::int64_t) const { return 0; }

  /// A comparison and a choice for each element would be slower than memory.
  __device__ void add(State& best, int, float value, std::int64_t position) const {
    const float larger = at_least(__fadd_rn(value, 0), best.value);  // Adding 0 leaves one zero and one NaN
    if (!same(larger, best.value)) best.index = static_cast<int>(position);
    best.value = larger;
  }

  __device__ static State combine(State a, State b) {
    const float larger = at_least(a.value, b.value);
    return {larger, min(same(a.value, larger) ? a.index : INT_MAX, same(b.value, larger) ? b.index : INT_MAX)};
  }

  __device__ void finish(std::int64_t output, State best) const {
    // The sign of a zero or a NaN was lost on the way.
    if (best.value == 0 || isnan(best.value)) best.value = element_of(type, x, length, inner, output, best.index);
    if (values != nullptr) store_from_float(type, values, output, best.value);
    if (indices != nullptr) indices[output] = length == 0 ? -1 : best.index;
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
                           FirstMaximum{args.type, args.values, args.indices, args.x, view.length, view.inner});
  });
  return launcher.status();
}

}  // namespace assay::kernels
