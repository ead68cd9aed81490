// Element-wise operations whose operands repeat.

#include "assay/kernels/move.hpp"
#include "kernels/tensor/unary.cuh"

namespace assay::kernels {
namespace {

struct Multiply {
  float alpha;
  __device__ float operator()(float a, float b) const { return a * b; }
  __device__ float operator()(float a, float b, float c) const { return fmaf(a, b, alpha * c); }
};

/// An epsilon of ordinary size keeps the root's argument from being subnormal, which saves three instructions.
template <bool ordinary_epsilon>
struct Normalize {
  float epsilon;
  __device__ float operator()(float x, float2 mean_and_var, float2 gain_and_bias) const {
    const float var = mean_and_var.y + epsilon;
    return fmaf(gain_and_bias.x, (x - mean_and_var.x) * (ordinary_epsilon ? fast_rsqrt(var) : rsqrtf(var)),
                gain_and_bias.y);
  }
};

}  // namespace

Status iota(const IotaArgs& args, Workspace, Stream stream) {
  const AxisView view(args.shape, args.axis);
  ASSAY_REFUSE(view.objection);
  ASSAY_REQUIRE(view.length <= INT_MAX, "the axis is too long for 32-bit indices");
  ASSAY_REQUIRE_TENSOR(y, view.count());
  Launcher launcher(__func__, stream);
  with_index_type(view.count(), [&](auto index) {
    transform<int>(launcher, args.y, view.count(), Identity{},
                   along_other_axes(index, Positions{}, view.length, view.inner));
  });
  return launcher.status();
}

Status add_column(const AddColumnArgs& args, Workspace, Stream stream) {
  ASSAY_REQUIRE(args.shape.rank() >= 2, "the shape needs rows and columns");
  const AxisView view(args.shape, -2);
  ASSAY_REFUSE(view.objection);
  ASSAY_REQUIRE_TENSORS(view.count(), a, b, c);
  return launch_typed(__func__, args.type, stream, [&](Launcher& launcher, auto zero) {
    using T = decltype(zero);
    with_index_type(view.count(), [&](auto index) {
      transform<T>(launcher, args.c, view.count(), AddScaled{args.beta}, Plain<T>(args.a),
                   along_other_axes(index, Plain<T>(args.b), view.length, view.inner));
    });
  });
}

Status multiply(const MultiplyArgs& args, Workspace, Stream stream) {
  const AxisView view(args.shape, args.axis);
  ASSAY_REFUSE(view.objection);
  const std::int64_t a_length = args.a_length == -1 ? view.length : args.a_length;
  const std::int64_t b_length = args.b_length == -1 ? view.length : args.b_length;
  ASSAY_REQUIRE(addressable({view.lines(), a_length}) && (a_length > 0 || view.length == 0),
                "a_length can't fill the axis");
  ASSAY_REQUIRE(addressable({view.lines(), b_length}) && (b_length > 0 || view.length == 0),
                "b_length can't fill the axis");
  ASSAY_REQUIRE_TENSORS(view.count(), a, b, c);
  return launch_typed(__func__, args.type, stream, [&](Launcher& launcher, auto zero) {
    using T = decltype(zero);
    const auto run = [&](auto a, auto b) {
      if (args.alpha == 0) return transform<T>(launcher, args.c, view.count(), Multiply{0}, a, b);
      transform<T>(launcher, args.c, view.count(), Multiply{args.alpha}, a, b, Plain<T>(args.c));
    };
    if (a_length == view.length && b_length == view.length) return run(Plain<T>(args.a), Plain<T>(args.b));
    const std::int64_t span = view.length * view.inner;
    with_index_type(view.lines() * std::max({view.length, a_length, b_length}), [&](auto index) {
      run(Repeated(index, Plain<T>(args.a), span, a_length * view.inner),
          Repeated(index, Plain<T>(args.b), span, b_length * view.inner));
    });
  });
}

Status normalize(const NormalizeArgs& args, Workspace, Stream stream) {
  const AxisView view(args.shape, args.axis);
  ASSAY_REFUSE(view.objection);
  ASSAY_REQUIRE_TENSORS(view.count(), x, mean, var, gain, bias, y);
  return launch_typed(__func__, args.type, stream, [&](Launcher& launcher, auto zero) {
    using T = decltype(zero);
    const Both<T> moments{args.mean, args.var};
    const Both<T> weights{args.gain, args.bias};
    const std::int64_t span = view.length * view.inner;
    // Four repeated operands leave a 16-bit type no time for the general indexing.
    const bool whole_packs =
        (view.inner == 1 ? span : view.inner) % pack_width<T> == 0 && skew_of(static_cast<T*>(args.y)) == 0;
    if (whole_packs && view.count() <= INT_MAX && args.epsilon >= 0x1p-100F) {
      const auto run = [&](auto repeated_moments) {
        transform<T>(launcher, args.y, view.count(), Normalize<true>{args.epsilon}, Plain<T>(args.x), repeated_moments,
                     RepeatedPacks<Both<T>>{weights, span, span, 0});
      };
      if (view.inner == 1) return run(OnePerRow<Both<T>>{moments, span});
      return run(RepeatedPacks<Both<T>>{moments, span, view.inner, static_cast<int>(view.inner)});
    }
    with_index_type(view.count(), [&](auto index) {
      transform<T>(launcher, args.y, view.count(), Normalize<false>{args.epsilon}, Plain<T>(args.x),
                   along_new_axis(index, moments, view.length, view.inner), along_other_axes(index, weights, span, 1));
    });
  });
}

Status unsqueeze(const UnsqueezeArgs& args, Workspace, Stream stream) {
  const AxisView view(args.shape, args.axis);
  ASSAY_REFUSE(view.objection);
  ASSAY_REQUIRE_TENSORS(view.count(), x, y);
  Launcher launcher(__func__, stream);
  with_bits_type(args.type, [&](auto zero) {
    using T = decltype(zero);
    with_index_type(view.count(), [&](auto index) {
      transform<T>(launcher, args.y, view.count(), Identity{},
                   along_new_axis(index, Plain<T>(args.x), view.length, view.inner));
    });
  });
  return launcher.status();
}

}  // namespace assay::kernels
