#pragma once

// Joins the kernel library's one call shape to the harness's hooks.

#include <stdexcept>

#include "assay/assay.hpp"
#include "assay/kernels/context.hpp"

/// A function that needs CUDA. A build without CUDA lacks it, but declares the same variants and never runs them.
#if ASSAY_HAS_CUDA
#define ASSAY_ON_GPU(function) (&function)
#else
#define ASSAY_ON_GPU(function) (static_cast<decltype(&function)>(nullptr))
#endif
#define ASSAY_KERNEL(function) ASSAY_ON_GPU(::assay::kernels::function)

/// A function and its workspace query.
#define ASSAY_KERNEL_AND_BYTES(function) ASSAY_KERNEL(function), ASSAY_KERNEL(function##_workspace_bytes)

namespace assay::ops {

inline kernels::FloatType float_type(DType type) {
  if (type == DType::f32) return kernels::FloatType::f32;
  if (type == DType::f16) return kernels::FloatType::f16;
  if (type == DType::bf16) return kernels::FloatType::bf16;
  throw std::logic_error("the kernel library has no " + std::string(name_of(type)));
}

inline kernels::Workspace as_workspace(Bytes bytes) { return {bytes.data, bytes.size}; }

inline void throw_unless_ok(const kernels::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

/// `arguments` turns a call into the function's arguments struct.
template <class Args, class Arguments>
Hook library_call(kernels::Status (*function)(const Args&, kernels::Workspace, kernels::Stream),
                  const Arguments& arguments) {
  return [=](const Call& call) {
    throw_unless_ok(function(arguments(call), as_workspace(call.workspace()), call.stream()));
  };
}

/// A context around the call's stream, which lasts as long as the process.
kernels::Context& context_of(CUstream_st* stream);

template <class Args, class Arguments>
Hook library_call(kernels::Status (*function)(const Args&, kernels::Workspace, kernels::Context&),
                  const Arguments& arguments) {
  return [=](const Call& call) {
    throw_unless_ok(function(arguments(call), as_workspace(call.workspace()), context_of(call.stream())));
  };
}

template <class Args, class Arguments>
ByteCount library_bytes(std::size_t (*function)(const Args&), const Arguments& arguments) {
  return [=](const Call& call) { return function(arguments(call)); };
}

/// The usual variant: one repeatable function of the library.
template <class Function, class Arguments>
VariantRef tuned(OpBuilder& op, Function function, const Arguments& arguments) {
  return op.variant("tuned").deterministic().forward(library_call(function, arguments));
}

template <class Function, class Bytes, class Arguments>
VariantRef tuned(OpBuilder& op, Function function, Bytes workspace_bytes, const Arguments& arguments) {
  return tuned(op, function, arguments).workspace(library_bytes(workspace_bytes, arguments));
}

bool has_cublas();

/// The objection of a variant whose products are cuBLAS's.
std::optional<std::string> without_cublas(const Call& call);

/// cuBLASLt's 16-bit products on Hopper write results, and the partial sums of a split k, by TMA stores.
inline bool cublas_may_store_by_tma(const OpBuilder& op) { return op.dtype() != DType::f32; }

/// Rounded as the library takes it, so that the reference gets the same number.
inline float coefficient(OpBuilder& op, const std::string& name, double fallback) {
  return static_cast<float>(op.real(name, fallback));
}

inline void declare_work(OpBuilder& op, Work work) {
  op.work([=](const Call&) { return work; });
}

/// Of a tensor in the case's type.
inline double bytes_of(const OpBuilder& op, std::int64_t elements) {
  return static_cast<double>(elements) * static_cast<double>(size_of(op.dtype()));
}

}  // namespace assay::ops
