#pragma once

// A transducer loss together with its joint network, which never holds the logits:
//
//   logits[n,t,u,:] = weight activation(encoder[n,t,:] + predictor[n,u,:]) + bias
//
// The losses and their contracts are those of rna.hpp and rnnt.hpp. Frames and positions beyond a sample's lengths are
// never read, and their gradient is zero. A sample whose cost is not finite adds nothing to any gradient.
//
// In 16 bits the activations and the gradients of the logits and of the activations are rounded to that type, the
// gradients after a scaling that keeps them in f16's range. Logits and all sums are in f32. The backward call leaves
// out the cells that a path visits with a probability below `joint_least_posterior`. That is 256 times less than f32's
// rounding of the probability, which is 1, that it visits a frame or a position at all.

#include "assay/kernels/rna.hpp"

namespace assay::kernels {

inline constexpr float joint_least_posterior = 0x1p-32F;

enum class JointActivation { tanh, relu };

enum class JointPath {
  automatic,  ///< On Hopper, 16-bit products use wgmma
  portable,   ///< They use mma.sync, or before Ampere the CUDA cores, as f32 always does
};

/// Tensors are contiguous device memory, with N = batch, T = max_frames, U = max_labels + 1, H = hidden and V = vocab.
struct JointArgs {
  FloatType type = FloatType::f32;  ///< Of the four inputs and their gradients
  JointActivation activation = JointActivation::tanh;
  JointPath path = JointPath::automatic;
  std::int64_t batch = 0;
  std::int64_t max_frames = 0;
  std::int64_t max_labels = 0;
  std::int64_t hidden = 0;
  std::int64_t vocab = 0;
  std::int64_t blank = 0;
  /// The part of the workspace for the cells that are worked on together. It is raised to what 256 cells take.
  std::int64_t chunk_bytes = std::int64_t{448} << 20;

  const void* encoder = nullptr;                ///< [N,T,H]
  const void* predictor = nullptr;              ///< [N,U,H]
  const void* weight = nullptr;                 ///< [V,H]
  const void* bias = nullptr;                   ///< [V], optional
  const std::int32_t* labels = nullptr;         ///< [N,U-1]
  const std::int32_t* frame_lengths = nullptr;  ///< [N]
  const std::int32_t* label_lengths = nullptr;  ///< [N]

  float* costs = nullptr;  ///< [N]

  const float* d_costs = nullptr;  ///< [N], optional: all ones if absent
  void* d_encoder = nullptr;       ///< Each gradient is written whole, or skipped if absent
  void* d_predictor = nullptr;
  void* d_weight = nullptr;
  void* d_bias = nullptr;

  /// As in rna.hpp, and of the size that the loss takes there for logits.
  Workspace saved{};
};

/// For either call, on the current device. Both sizes are 0 for sizes that the calls refuse.
std::size_t rnnt_joint_workspace_bytes(const JointArgs& args);
std::size_t rnnt_joint_saved_bytes(const JointArgs& args);

Status rnnt_joint_loss_forward(const JointArgs& args, Workspace workspace, Stream stream);
/// Sizes and inputs must be those of the forward call.
Status rnnt_joint_loss_backward(const JointArgs& args, Workspace workspace, Stream stream);

std::size_t rna_joint_workspace_bytes(const JointArgs& args);
std::size_t rna_joint_saved_bytes(const JointArgs& args);

Status rna_joint_loss_forward(const JointArgs& args, Workspace workspace, Stream stream);
Status rna_joint_loss_backward(const JointArgs& args, Workspace workspace, Stream stream);

}  // namespace assay::kernels
