// Element-wise operations on tensors of one shape.

#include "kernels/tensor/power.cuh"
#include "kernels/tensor/unary.cuh"

namespace assay::kernels {
namespace {

struct Negate {
  __device__ float operator()(float x) const { return -x; }
};

struct SquareRoot : Costly {
  __device__ float operator()(float x) const { return sqrtf(x); }
};

struct ScaleShift {
  float scale, shift;
  __device__ float operator()(float x) const { return fmaf(x, scale, shift); }
};

struct Constant {
  float value;
  __device__ float operator()() const { return value; }
};

/// Exact where the result can be, as a square of small integers is.
struct SmallPower {
  int p;
  __device__ float operator()(float x) const { return (p > 0 ? x : 1) * (p > 1 ? x : 1) * (p > 2 ? x : 1); }
};

struct PrecisePower : WithShortcut, Power {};

struct RoughPower : Costly {
  Power power;
  __device__ float operator()(float x) const { return power.roughly(x); }
};

struct AnyPower : Costly {
  float p;
  __device__ __noinline__ static float of(float x, float p) { return powf(x, p); }
  __device__ float operator()(float x) const { return of(x, p); }
};

}  // namespace

Status negate(const UnaryArgs& args, Workspace, Stream stream) { return unary(__func__, args, stream, Negate{}); }
Status square_root(const UnaryArgs& args, Workspace, Stream stream) {
  return unary(__func__, args, stream, SquareRoot{});
}

Status scale_shift(const ScaleShiftArgs& args, Workspace, Stream stream) {
  return unary(__func__, args, stream, ScaleShift{args.scale, args.shift});
}

Status copy(const UnaryArgs& args, Workspace, Stream stream) {
  ASSAY_REFUSE(objection_to(args));
  Launcher launcher(__func__, stream);
  with_bits_type(args.type, [&](auto zero) {
    transform<decltype(zero)>(launcher, args.y, args.count, Identity{}, Plain<decltype(zero)>(args.x));
  });
  return launcher.status();
}

Status power(const PowerArgs& args, Workspace, Stream stream) {
  const float p = args.p;
  if (p == 0 || p == 1 || p == 2 || p == 3) return unary(__func__, args, stream, SmallPower{static_cast<int>(p)});
  if (args.type == FloatType::f32 ? !Power::suits(p) : !std::isfinite(p))
    return unary(__func__, args, stream, AnyPower{{}, p});
  ASSAY_REFUSE(objection_to(args));
  return launch_typed(__func__, args.type, stream, [&](Launcher& launcher, auto zero) {
    using T = decltype(zero);
    using Function = std::conditional_t<sizeof(T) == 4, PrecisePower, RoughPower>;
    transform<T>(launcher, args.y, args.count, Function{{}, Power(p)}, Plain<T>(args.x));
  });
}

Status fill(const FillArgs& args, Workspace, Stream stream) {
  ASSAY_REQUIRE(addressable({args.count}), "count is negative or too large");
  ASSAY_REQUIRE_TENSOR(y, args.count);
  return launch_typed(__func__, args.type, stream, [&](Launcher& launcher, auto zero) {
    transform<decltype(zero)>(launcher, args.y, args.count, Constant{args.value});
  });
}

Status add(const AddArgs& args, Workspace, Stream stream) {
  ASSAY_REQUIRE(addressable({args.count}), "count is negative or too large");
  ASSAY_REQUIRE_TENSORS(args.count, a, b, c);
  return launch_typed(__func__, args.type, stream, [&](Launcher& launcher, auto zero) {
    using T = decltype(zero);
    transform<T>(launcher, args.c, args.count, AddScaled{args.beta}, Plain<T>(args.a), Plain<T>(args.b));
  });
}

}  // namespace assay::kernels
