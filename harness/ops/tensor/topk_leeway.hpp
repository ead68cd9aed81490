#pragma once

#include "assay/op.hpp"

namespace assay::ops {

/// How a top-k may differ from the first k of the stable sort.
struct Leeway {
  bool sorted;  ///< Otherwise a line's results may come in any order
  bool stable;  ///< Otherwise any of equal elements may be chosen, and come first
};

struct TopkTensors {
  TensorRef x, values, indices;
};

void allow_leeway(OpBuilder& op, Leeway leeway, int axis, const TopkTensors& tensors);

}  // namespace assay::ops
