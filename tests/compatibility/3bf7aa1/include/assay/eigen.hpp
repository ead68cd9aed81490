#pragma once

// Eigen views of a reference's tensors. Not part of assay.hpp, which stays light enough for .cu files.

#include <Eigen/Core>

#include "assay/tensor.hpp"

namespace assay {

using Rows = Eigen::Array<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Row = Eigen::Array<double, 1, Eigen::Dynamic>;

/// The last axis as columns and all the others as rows. An absent tensor has no elements.
inline Eigen::Map<Rows> as_rows(const Tensor& tensor) {
  if (tensor.shape().empty()) return {tensor.data<double>(), tensor.size(), tensor.size()};
  const Shape leading(tensor.shape().begin(), tensor.shape().end() - 1);
  return {tensor.data<double>(), element_count(leading), tensor.dim(-1)};
}

inline Eigen::Map<Row> as_row(const Tensor& tensor) { return {tensor.data<double>(), tensor.size()}; }

}  // namespace assay
