#pragma once

#include "assay/op.hpp"
#include "harness/device/cublas.hpp"

namespace assay::ops {

/// Makes `variant` a cuBLASLt product into the tensor "c". It converts its operands when it is prepared, untimed: from
/// "a_bits" and "b_bits" if they are `packed`, and otherwise from the floats "a" and "b".
void declare_cublas_peer(const VariantRef& variant, CublasType type, std::int64_t k, bool packed);

}  // namespace assay::ops
