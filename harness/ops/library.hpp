#pragma once

// Joins the kernel library's one call shape to the harness's hooks.

#include <stdexcept>

#include "assay/assay.hpp"
#include "assay/kernels/status.hpp"
#include "assay/kernels/types.hpp"

/// A function of the kernel library. A build without CUDA lacks it, but declares the same variants and never runs them.
#if ASSAY_HAS_CUDA
#define ASSAY_KERNEL(function) (&::assay::kernels::function)
#else
#define ASSAY_KERNEL(function) (static_cast<decltype(&::assay::kernels::function)>(nullptr))
#endif

namespace assay::ops {

inline kernels::FloatType float_type(DType type) {
  if (type == DType::f16) return kernels::FloatType::f16;
  return type == DType::bf16 ? kernels::FloatType::bf16 : kernels::FloatType::f32;
}

inline kernels::Workspace as_workspace(Bytes bytes) { return {bytes.data, bytes.size}; }

inline void throw_unless_ok(const kernels::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

/// `arguments` turns a call into the function's arguments struct.
template <class Args, class Arguments>
Hook library_call(kernels::Status (*function)(const Args&, kernels::Workspace, kernels::Stream), Arguments arguments) {
  return [=](const Call& call) {
    throw_unless_ok(function(arguments(call), as_workspace(call.workspace()), call.stream()));
  };
}

template <class Args, class Arguments>
ByteCount library_bytes(std::size_t (*function)(const Args&), Arguments arguments) {
  return [=](const Call& call) { return function(arguments(call)); };
}

}  // namespace assay::ops
