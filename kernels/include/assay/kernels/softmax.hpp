#pragma once

// Softmax and losses over rows of fewer than 2^30 columns. See also lm.hpp. With an `inner` other than 1 they go along
// the middle axis of [rows,columns,inner], and what stands once for a row stands once for each line of [rows,inner].
//
// With `segments` [rows,2], each row holds only the words of one class: its first word and their count. Past that
// count inputs are ignored and outputs are 0, and targets count from the first word of the vocabulary.

#include <cstdint>

#include "assay/kernels/indices.hpp"
#include "assay/kernels/status.hpp"
#include "assay/kernels/types.hpp"

namespace assay::kernels {

enum class SoftmaxPath {
  automatic,  ///< On Hopper, a cluster of blocks shares a row that is too wide for one
  portable,   ///< The blocks that share such a row meet in global memory
};

/// y may be the very buffer of x, and d_x that of x or d_y.
struct SoftmaxArgs {
  FloatType type = FloatType::f32;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  SoftmaxPath path = SoftmaxPath::automatic;
  const std::int32_t* segments = nullptr;  ///< Optional
  const void* x = nullptr;
  void* y = nullptr;
  const void* d_y = nullptr;
  void* d_x = nullptr;
  std::int64_t inner = 1;
};

/// For either call.
std::size_t softmax_workspace_bytes(const SoftmaxArgs& args);

/// -inf gives 0, also in a row of nothing else. +inf or NaN makes its row NaN.
Status softmax(const SoftmaxArgs& args, Workspace workspace, Stream stream);
Status softmax_backward(const SoftmaxArgs& args, Workspace workspace, Stream stream);

/// loss = -sum over c of class_weights[c] ((1 - smoothing) t[c] + smoothing / columns) ln(softmax(logits)[c]), where t
/// is the `probabilities`, or else is 1 at the target. A term whose factor is 0 is 0.
struct CrossEntropyArgs {
  FloatType type = FloatType::f32;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  SoftmaxPath path = SoftmaxPath::automatic;
  const std::int32_t* segments = nullptr;  ///< Optional
  const void* logits = nullptr;
  ConstIndices targets = nullptr;    ///< [rows]
  float* losses = nullptr;           ///< [rows]. It is +inf where the target's logit is -inf
  const float* d_losses = nullptr;   ///< Null stands for ones
  void* d_logits = nullptr;          ///< May be the very buffer of the logits
  std::int64_t ignored_target = -1;  ///< It is padding too, even if it names a column

  // None of these goes with segments.
  std::int64_t inner = 1;
  float smoothing = 0;
  const float* class_weights = nullptr;  ///< Optional: [columns]
  const void* probabilities = nullptr;   ///< Optional, and like the logits. It takes the place of the targets
  void* d_probabilities = nullptr;       ///< Optional
};

/// For any of the three calls.
std::size_t softmax_cross_entropy_workspace_bytes(const CrossEntropyArgs& args);
/// A NaN among a row's logits makes its loss NaN, or possibly +inf if the target's is -inf, and its gradient
/// unspecified.
Status softmax_cross_entropy(const CrossEntropyArgs& args, Workspace workspace, Stream stream);
Status softmax_cross_entropy_backward(const CrossEntropyArgs& args, Workspace workspace, Stream stream);
/// Both, for the price of the backward call.
Status softmax_cross_entropy_fused(const CrossEntropyArgs& args, Workspace workspace, Stream stream);

struct NgramLossArgs {
  FloatType type = FloatType::f32;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  const std::int32_t* segments = nullptr;  ///< Optional
  const void* probs = nullptr;
  const std::int32_t* targets = nullptr;
  float* losses = nullptr;  ///< -ln(max(probs[target], 2.35099e-38))
  void* grad = nullptr;     ///< Optional: probs - onehot. May be the very buffer of probs
  float* total = nullptr;   ///< Optional, and on the device. The losses are added to it
};

std::size_t ngram_loss_workspace_bytes(const NgramLossArgs& args);
Status ngram_loss(const NgramLossArgs& args, Workspace workspace, Stream stream);

struct ClassErrorsArgs {
  FloatType type = FloatType::f32;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  const void* scores = nullptr;
  const std::int32_t* targets = nullptr;
  std::int64_t* count = nullptr;  ///< On the device
};

std::size_t class_errors_workspace_bytes(const ClassErrorsArgs& args);

/// Counts the rows whose first maximum is not their target. NaN ranks above +inf.
Status class_errors(const ClassErrorsArgs& args, Workspace workspace, Stream stream);

}  // namespace assay::kernels
