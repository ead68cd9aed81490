#pragma once

// The linear layer, activations and dropout. See also lm.hpp.

#include <cstdint>

#include "assay/kernels/context.hpp"
#include "assay/kernels/elementwise.hpp"

namespace assay::kernels {

struct LinearArgs {
  FloatType type = FloatType::f32;
  std::int64_t batch = 0;
  std::int64_t inputs = 0;
  std::int64_t outputs = 0;
  const void* x = nullptr;       ///< [batch,inputs]
  const void* weight = nullptr;  ///< [inputs,outputs]
  const void* bias = nullptr;    ///< Optional [outputs]
  void* y = nullptr;             ///< [batch,outputs]
  const void* d_y = nullptr;
  void* d_x = nullptr;
  void* d_weight = nullptr;
  void* d_bias = nullptr;
};

/// For either call. Both go through `matmul`.
std::size_t linear_workspace_bytes(const LinearArgs& args);
Status linear(const LinearArgs& args, Workspace workspace, Context& context);
Status linear_backward(const LinearArgs& args, Workspace workspace, Context& context);

struct BroadcastRowsArgs {
  FloatType type = FloatType::f32;
  std::int64_t rows = 0;
  std::int64_t count = 0;
  const void* x = nullptr;  ///< [count]
  void* y = nullptr;        ///< [rows,count]
};

Status broadcast_rows(const BroadcastRowsArgs& args, Workspace workspace, Stream stream);

struct BatchedAxpyArgs {
  FloatType type = FloatType::f32;
  std::int64_t batch = 0;
  std::int64_t count = 0;
  float alpha = 1;
  const void* x = nullptr;
  void* y = nullptr;
  std::int64_t inc_x = 1;
  std::int64_t inc_y = 1;
  std::int64_t ldx = 0;  ///< Between the vectors of x. 0 stands for count inc_x
};

std::size_t batched_axpy_workspace_bytes(const BatchedAxpyArgs& args);

/// y += alpha sum_b x[b]
Status batched_axpy(const BatchedAxpyArgs& args, Workspace workspace, Stream stream);

/// d_x may be the very buffer of x or of d_y.
struct UnaryBackwardArgs {
  FloatType type = FloatType::f32;
  std::int64_t count = 0;
  const void* x = nullptr;
  const void* d_y = nullptr;
  void* d_x = nullptr;
};

/// Lets a NaN through. Its slope at 0 is 0, so its backward call may be given y for x.
Status relu(const UnaryArgs& args, Workspace workspace, Stream stream);
Status relu_backward(const UnaryBackwardArgs& args, Workspace workspace, Stream stream);
Status hyperbolic_tangent(const UnaryArgs& args, Workspace workspace, Stream stream);
Status hyperbolic_tangent_backward(const UnaryBackwardArgs& args, Workspace workspace, Stream stream);
Status exponential(const UnaryArgs& args, Workspace workspace, Stream stream);
Status exponential_backward(const UnaryBackwardArgs& args, Workspace workspace, Stream stream);

/// Without `noise`, that of element i is 2^-24 times the upper 24 bits of word i % 4 of Philox4x32-10, with `seed` for
/// its key, i / 4 in the lower half of its counter and the step in the upper.
struct DropoutArgs : UnaryArgs {
  float threshold = 0.5F;  ///< From 0 to 1, and below 1 with `rescale`
  bool rescale = false;
  const void* noise = nullptr;  ///< Optional, and shaped as x
  std::uint64_t seed = 0;
  const std::int64_t* step = nullptr;  ///< Optional, and on the device, so that each replay of a graph can differ
};

/// y = 0 where noise < threshold, and otherwise x, divided by 1 - threshold if `rescale`.
Status dropout(const DropoutArgs& args, Workspace workspace, Stream stream);

/// The same call, with d_y as x and d_x as y.
inline Status dropout_backward(const DropoutArgs& args, Workspace workspace, Stream stream) {
  return args.y == nullptr ? Status() : dropout(args, workspace, stream);
}

}  // namespace assay::kernels
