#pragma once

// The lengths and labels that all transducer ops take.

#include "assay/op.hpp"

namespace assay::ops {

struct Lengths {
  TensorRef frames, labels;
};

Lengths lengths_inputs(OpBuilder& op, Size batch, std::int64_t max_frames, std::int64_t max_labels, bool ragged,
                       bool labels_take_frames);
TensorRef labels_input(OpBuilder& op, const Dims& dims, TensorRef lengths, std::int64_t vocab, std::int64_t blank);

void require_symbol(OpBuilder& op, std::int64_t blank, std::int64_t vocab);

/// Those that lie on a complete path.
double cells_in_band(const Tensor& frame_lengths, const Tensor& label_lengths, bool labels_take_frames);

}  // namespace assay::ops
