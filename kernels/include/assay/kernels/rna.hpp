#pragma once

// The Recurrent Neural Aligner loss (Sak et al., 2017), also called monotonic RNN-T. Each frame emits one symbol,
// blank or the next label. With lp[t,u,v] the log-probability of symbol v at frame t after u labels:
//
//   a[0,0] = 0,  a[t+1,u] = logaddexp(a[t,u] + lp[t,u,blank], a[t,u-1] + lp[t,u-1,label[u-1]])
//   cost = -a[frames, labels]
//
// Contracts
// - Scores that no complete path uses (padding among them) may hold anything, and their gradient is zero.
// - -inf is a legal score. With no path of non-zero probability the cost is +inf and the gradient zero. A cost
//   beyond 6e37 may come out so too.
// - A NaN or +inf score on a path, or a label that is blank or outside the vocabulary, makes that sample's cost NaN
//   and its gradient zero. So does a length that is negative or above its maximum.
//   Other samples are unaffected, and nothing is read or written out of bounds.
// - Results are the same bits on every run. Calls neither allocate nor synchronise, so graphs can capture them.

#include <cstdint>

#include "assay/kernels/status.hpp"
#include "assay/kernels/types.hpp"

namespace assay::kernels {

enum class RnaScores {
  log_probs,  ///< [N,T,U,V], used as they are
  logits,     ///< [N,T,U,V], with log-softmax over V fused in
  gathered,   ///< [N,T,U,2]: blank, then the next label. `vocab`, `blank` and `labels` are ignored
};

enum class RnaAlgorithm {
  tuned,
  simple,  ///< The textbook recursions in double: slower, and easy to read
};

/// Tensors are contiguous device memory, with N = batch, T = max_frames, U = max_labels + 1 and V = vocab.
struct RnaArgs {
  RnaScores kind = RnaScores::log_probs;
  FloatType type = FloatType::f32;  ///< Of `scores` and `d_scores`
  RnaAlgorithm algorithm = RnaAlgorithm::tuned;
  std::int64_t batch = 0;
  std::int64_t max_frames = 0;
  std::int64_t max_labels = 0;
  std::int64_t vocab = 0;
  std::int64_t blank = 0;

  const void* scores = nullptr;
  const std::int32_t* labels = nullptr;         ///< [N,U-1]
  const std::int32_t* frame_lengths = nullptr;  ///< [N]
  const std::int32_t* label_lengths = nullptr;  ///< [N]

  float* costs = nullptr;  ///< [N]
  float* backward_costs =
      nullptr;  ///< [N], optional: the cost by the backward recursion alone, to compare with `costs`

  const float* d_costs = nullptr;  ///< [N], optional: scales each sample's gradient; all ones if absent
  void* d_scores = nullptr;        ///< Written whole, zeros included. Logits may be overwritten. If absent, skipped

  /// `rna_saved_bytes` that the forward call writes and the backward call reads, as often as needed. Leave it empty
  /// for a forward call that no backward call follows. The fused call ignores it.
  Workspace saved{};
};

/// Scratch space for any of the three calls. Both sizes are O(N T U), and 0 for sizes that the calls refuse.
std::size_t rna_workspace_bytes(const RnaArgs& args);
std::size_t rna_saved_bytes(const RnaArgs& args);

/// Writes `costs`, and `backward_costs` and `saved` where given.
Status rna_loss_forward(const RnaArgs& args, Workspace workspace, Stream stream);

/// Writes `d_scores` from `saved`. Sizes, algorithm and inputs must be those of the forward call.
Status rna_loss_backward(const RnaArgs& args, Workspace workspace, Stream stream);

/// Both at once.
Status rna_loss_fused(const RnaArgs& args, Workspace workspace, Stream stream);

}  // namespace assay::kernels
