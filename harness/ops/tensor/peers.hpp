#pragma once

// NVIDIA's libraries behind the kernel library's call shape, for comparison. All are f32.

#include "assay/kernels/blas.hpp"
#include "assay/kernels/reduce.hpp"
#include "harness/ops/library.hpp"

namespace assay::ops::peers {

using kernels::Context;
using kernels::Status;
using kernels::Stream;
using kernels::Workspace;

bool has_cusparse();

Status asum(const kernels::AsumArgs& args, Workspace workspace, Context& context);
Status scal(const kernels::ScalArgs& args, Workspace workspace, Context& context);
Status axpy(const kernels::AxpyArgs& args, Workspace workspace, Context& context);
Status gemv(const kernels::GemvArgs& args, Workspace workspace, Context& context);
Status ger(const kernels::GerArgs& args, Workspace workspace, Context& context);

/// Like the library's, it starts from the keys in every call.
std::size_t sparse_matmul_workspace_bytes(const kernels::SparseMatmulArgs& args);
Status sparse_matmul(const kernels::SparseMatmulArgs& args, Workspace workspace, Stream stream);

/// A plain sum along the last axis.
std::size_t reduce_sum_workspace_bytes(const kernels::ReduceSumArgs& args);
Status reduce_sum(const kernels::ReduceSumArgs& args, Workspace workspace, Stream stream);

/// Declines a case for `reason` unless `suits`, and where `installed` says that the library is missing.
inline Objection only_if(bool suits, const char* reason, bool (*installed)() = nullptr) {
  return [=](const Call&) -> std::optional<std::string> {
    if (!suits) return reason;
    if (installed != nullptr && !installed()) return "the library is not installed";
    return std::nullopt;
  };
}

}  // namespace assay::ops::peers
