#pragma once

// The segment layer as full products through cuBLAS, in f32, for comparison.

#include "assay/kernels/context.hpp"
#include "assay/kernels/segments.hpp"

namespace assay::ops::peers {

std::size_t full_product_workspace_bytes(const kernels::SegmentLayer& layer);

kernels::Status segment_linear(const kernels::SegmentLinearArgs& args, kernels::Workspace workspace,
                               kernels::Context& context);
kernels::Status segment_linear_backward(const kernels::SegmentLinearArgs& args, kernels::Workspace workspace,
                                        kernels::Context& context);

/// Without decay.
kernels::Status segment_update(const kernels::SegmentUpdateArgs& args, kernels::Workspace workspace,
                               kernels::Context& context);

}  // namespace assay::ops::peers
