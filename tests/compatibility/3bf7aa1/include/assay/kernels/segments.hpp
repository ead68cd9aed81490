#pragma once

// The output layer of a class-factored softmax. Each row has a segment: its first output column, and their count.
// Segment tensors are compact, [batch,width]: past a row's count inputs are ignored and outputs are 0. Segments may
// overlap. One that reaches outside the outputs or the width counts as empty. Sizes are below 2^30.
//
// Rows are worked on together, so a value in x or the weights that isn't finite can reach the results of other rows
// whose segments lie near its own. The softmax and the loss over segments are in softmax.hpp. See also lm.hpp.

#include <cstdint>

#include "assay/kernels/status.hpp"
#include "assay/kernels/types.hpp"

namespace assay::kernels {

struct SegmentLayer {
  FloatType type = FloatType::f32;
  std::int64_t batch = 0;
  std::int64_t inputs = 0;
  std::int64_t outputs = 0;
  std::int64_t width = 0;
  const std::int32_t* segments = nullptr;  ///< [batch,2]
  const void* x = nullptr;                 ///< [batch,inputs]
};

/// For any call below, on the current device.
std::size_t segment_workspace_bytes(const SegmentLayer& layer);

struct SegmentLinearArgs : SegmentLayer {
  const void* weight = nullptr;  ///< [inputs,outputs]
  const void* bias = nullptr;    ///< Optional [outputs]
  void* y = nullptr;             ///< [batch,width]
  const void* d_y = nullptr;
  void* d_x = nullptr;
  void* d_weight = nullptr;  ///< Written whole, zeros included, as is d_bias
  void* d_bias = nullptr;
};

Status segment_linear(const SegmentLinearArgs& args, Workspace workspace, Stream stream);
Status segment_linear_backward(const SegmentLinearArgs& args, Workspace workspace, Stream stream);

struct SegmentUpdateArgs : SegmentLayer {
  float rate = 1;
  float decay = 0;
  const void* grad = nullptr;  ///< [batch,width]
  void* weight = nullptr;
  void* bias = nullptr;  ///< Optional
};

/// Once for each column j in any segment: weight[:,j] -= rate (sum_b x[b] grad[b,j] + decay weight[:,j]), and
/// bias[j] -= rate sum_b grad[b,j].
Status segment_update(const SegmentUpdateArgs& args, Workspace workspace, Stream stream);

}  // namespace assay::kernels
