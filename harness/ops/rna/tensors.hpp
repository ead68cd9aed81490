#pragma once

#include "assay/kernels/rna.hpp"
#include "assay/op.hpp"

namespace assay::ops {

/// What the hooks of the RNA and RNN-T ops capture.
struct Rna {
  kernels::RnaScores kind;
  bool labels_take_frames;
  std::int64_t blank;
  TensorRef scores, frame_lengths, label_lengths;
  std::optional<TensorRef> labels;
  TensorRef costs, backward_costs;

  [[nodiscard]] const char* step_name() const { return labels_take_frames ? "frame" : "step"; }

  // truth.cpp
  void forward_reference(const Call& call) const;
  void backward_reference(const Call& call) const;
  [[nodiscard]] std::optional<std::string> likelihoods_differ(const Call& call) const;
  [[nodiscard]] std::optional<std::string> posteriors_stray(const Call& call) const;
};

}  // namespace assay::ops
