#pragma once

#include "assay/op.hpp"

namespace assay::ops {

/// The sparse matrix that the MinHash ops hash.
struct SparseMatrix {
  Size rows, dim;
  TensorRef row_ptr, cols, weights;
};

/// Declares its parameters and tensors, how they are generated, and what a user's must obey.
SparseMatrix declare_sparse_matrix(OpBuilder& op, std::int64_t example_dim);

}  // namespace assay::ops
