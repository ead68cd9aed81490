#include "assay/kernels/layers.hpp"
#include "kernels/tensor/unary.cuh"

namespace assay::kernels {
namespace {

// With one argument each is the function, and with two the gradient.

struct Relu {
  __device__ float operator()(float x) const { return x < 0 ? 0 : x; }
  __device__ float operator()(float x, float d_y) const { return x > 0 ? d_y : 0; }
};

struct Tanh : Costly {
  __device__ float operator()(float x) const { return tanhf(x); }

  /// 1 - tanh^2 would cancel.
  __device__ float operator()(float x, float d_y) const {
    const float small = expf(-2 * fabsf(x));
    return __fdividef(4 * small, fmaf(small, small + 2, 1)) * d_y;
  }
};

struct Exp : Costly {
  __device__ float operator()(float x) const { return expf(x); }

  /// In halves, since the gradient can be in range where the function is not.
  __device__ float operator()(float x, float d_y) const {
    const float root = expf(x / 2);
    return d_y * root * root;
  }
};

template <class Function>
Status backward(const char* call, const UnaryBackwardArgs& args, Stream stream) {
  if (args.d_x == nullptr) return {};
  const char* cause = objection_to({args.type, args.count, args.x, args.d_x});
  if (args.count > 0 && args.d_y == nullptr) cause = "d_y is null";
  if (cause != nullptr) return {Status::Code::invalid_argument, call, cause};
  return launch_typed(call, args.type, stream, [&](Launcher& launcher, auto zero) {
    using T = decltype(zero);
    transform<T>(launcher, args.d_x, args.count, Function{}, Plain<T>(args.x), Plain<T>(args.d_y));
  });
}

}  // namespace

Status relu(const UnaryArgs& args, Workspace, Stream stream) { return unary(__func__, args, stream, Relu{}); }
Status hyperbolic_tangent(const UnaryArgs& args, Workspace, Stream stream) {
  return unary(__func__, args, stream, Tanh{});
}
Status exponential(const UnaryArgs& args, Workspace, Stream stream) { return unary(__func__, args, stream, Exp{}); }

Status relu_backward(const UnaryBackwardArgs& args, Workspace, Stream stream) {
  return backward<Relu>(__func__, args, stream);
}
Status hyperbolic_tangent_backward(const UnaryBackwardArgs& args, Workspace, Stream stream) {
  return backward<Tanh>(__func__, args, stream);
}
Status exponential_backward(const UnaryBackwardArgs& args, Workspace, Stream stream) {
  return backward<Exp>(__func__, args, stream);
}

}  // namespace assay::kernels
