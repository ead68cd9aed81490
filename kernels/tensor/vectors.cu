// BLAS levels 1 and 2, from the element-wise kernel and the reduction.

#include "assay/kernels/blas.hpp"
#include "kernels/common/arguments.hpp"
#include "kernels/tensor/sum.cuh"
#include "kernels/tensor/transform.cuh"

#define ASSAY_REQUIRE_VECTOR(name, count)                                                         \
  ASSAY_REQUIRE(args.inc_##name >= 1, "inc_" #name " must be at least 1");                        \
  ASSAY_REQUIRE(addressable({count, args.inc_##name}), #name "'s size is negative or too large"); \
  ASSAY_REQUIRE_TENSOR(name, count)

namespace assay::kernels {
namespace {

struct AbsoluteSum : SumEnding {
  __device__ int setting(std::int64_t) const { return 0; }
  __device__ void add(float& sum, int, float x, std::int64_t) const { sum += fabsf(x); }
};

struct WeightedSum : SumEnding {
  static constexpr bool reads_more = true;
  const float* weights;
  std::int64_t weight_increment;

  __device__ int setting(std::int64_t) const { return 0; }
  __device__ void add(float& sum, int, float x, std::int64_t position) const {
    sum = fmaf(x, __ldg(weights + position * weight_increment), sum);
  }
};

struct AddProduct {
  float alpha;
  __device__ float operator()(float a, float x, float y) const { return fmaf(alpha * x, y, a); }
};

ReductionShape shape_of(const AsumArgs& args) {
  return {.outer = 1, .length = args.count, .inner = 1, .outer_stride = 0, .axis_stride = args.inc_x};
}

template <class Args>
std::int64_t pitch_of(const Args& args) {
  return args.lda == 0 ? args.cols : args.lda;
}

ReductionShape shape_of(const GemvArgs& args) {
  if (args.transpose_a)
    return {.outer = 1, .length = args.rows, .inner = args.cols, .outer_stride = 0, .axis_stride = pitch_of(args)};
  return {.outer = args.rows, .length = args.cols, .inner = 1, .outer_stride = pitch_of(args), .axis_stride = 1};
}

std::size_t partials_bytes(const ReductionShape& shape) {
  Arena arena;
  if (addressable({shape.outer, shape.length, shape.inner})) take_partials<float>(arena, shape);
  return arena.used();
}

}  // namespace

std::size_t asum_workspace_bytes(const AsumArgs& args) { return partials_bytes(shape_of(args)); }
std::size_t gemv_workspace_bytes(const GemvArgs& args) { return partials_bytes(shape_of(args)); }

Status asum(const AsumArgs& args, Workspace workspace, Stream stream) {
  ASSAY_REQUIRE_VECTOR(x, args.count);
  ASSAY_REQUIRE_TENSOR(y, 1);
  ASSAY_REQUIRE_WORKSPACE(asum_workspace_bytes(args));
  Launcher launcher(__func__, stream);
  reduce<float>(launcher, args.x, shape_of(args), static_cast<float*>(workspace.data),
                AbsoluteSum{{FloatType::f32, args.y}});
  return launcher.status();
}

Status scal(const ScalArgs& args, Workspace, Stream stream) {
  ASSAY_REQUIRE_VECTOR(x, args.count);
  Launcher launcher(__func__, stream);
  update(launcher, args.x, args.count, 1, args.inc_x, Rescale{args.alpha});
  return launcher.status();
}

Status axpy(const AxpyArgs& args, Workspace, Stream stream) {
  ASSAY_REQUIRE_VECTOR(x, args.count);
  ASSAY_REQUIRE_VECTOR(y, args.count);
  Launcher launcher(__func__, stream);
  update(launcher, args.y, args.count, 1, args.inc_y, AddScaled{args.alpha}, Spaced<float>{args.x, args.inc_x});
  return launcher.status();
}

Status gemv(const GemvArgs& args, Workspace workspace, Stream stream) {
  const ReductionShape shape = shape_of(args);
  ASSAY_REQUIRE_VECTOR(x, shape.length);
  ASSAY_REQUIRE_VECTOR(y, shape.outputs());
  ASSAY_REQUIRE(pitch_of(args) >= args.cols && addressable({args.rows, pitch_of(args)}),
                "lda is less than cols, or too large");
  ASSAY_REQUIRE_TENSOR(a, args.rows * args.cols);
  ASSAY_REQUIRE_WORKSPACE(gemv_workspace_bytes(args));
  Launcher launcher(__func__, stream);
  reduce<float>(launcher, args.a, shape, static_cast<float*>(workspace.data),
                WeightedSum{{.type = FloatType::f32,
                             .y = args.y,
                             .scale = args.alpha,
                             .addend = args.y,
                             .addend_scale = args.beta,
                             .increment = args.inc_y},
                            args.x,
                            args.inc_x});
  return launcher.status();
}

Status ger(const GerArgs& args, Workspace, Stream stream) {
  ASSAY_REQUIRE_VECTOR(x, args.rows);
  ASSAY_REQUIRE_VECTOR(y, args.cols);
  ASSAY_REQUIRE(pitch_of(args) >= args.cols && addressable({args.rows, pitch_of(args)}),
                "lda is less than cols, or too large");
  ASSAY_REQUIRE_TENSOR(a, args.rows * args.cols);
  Launcher launcher(__func__, stream);
  with_index_type(args.rows * args.cols, [&](auto index) {
    update(launcher, args.a, args.rows, args.cols, pitch_of(args), AddProduct{args.alpha},
           along_new_axis(index, Spaced<float>{args.x, args.inc_x}, args.cols, 1),
           along_other_axes(index, Spaced<float>{args.y, args.inc_y}, args.cols, 1));
  });
  return launcher.status();
}

}  // namespace assay::kernels
