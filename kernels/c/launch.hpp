#pragma once

// Runs a call of the library where an `assay_launch` says.

#include "kernels/c/status.hpp"
#include "kernels/common/arguments.hpp"

namespace assay::kernels::c {

template <class Args>
using Op = Status (*)(const Args&, Workspace, Stream);
template <class Args>
using ByteCount = std::size_t (*)(const Args&);

inline FloatType float_type(assay_float_type type) { return static_cast<FloatType>(type); }

inline bool is_known(assay_float_type type) { return type == ASSAY_F32 || type == ASSAY_F16 || type == ASSAY_BF16; }

/// Both functions run on the launch's device, on which a workspace's size may depend.
template <class Bytes, class Queue>
assay_status run_on(assay_launch* launch, assay_float_type type, Bytes bytes, Queue queue) {
  if (launch == nullptr) return refusal("launch", "it is null");
  if (!is_known(type)) return refusal("type", "it is none of ASSAY_F32, ASSAY_F16 and ASSAY_BF16");
  std::size_t needed = 0;
  const Status status = on_device(launch->device, [&]() -> Status {
    needed = bytes();
    if (needed > launch->workspace_bytes) return {};
    const Workspace workspace{launch->workspace, launch->workspace_bytes};
    if (!holds(workspace, needed)) return {Status::Code::invalid_argument, "workspace", "it is null or misaligned"};
    return queue(workspace, static_cast<Stream>(launch->stream));
  });
  if (!status.ok() || needed <= launch->workspace_bytes) return reported(status);
  launch->workspace_bytes = needed;
  return ASSAY_NEEDS_WORKSPACE;
}

template <class Args>
assay_status run(assay_launch* launch, assay_float_type type, const Args& args, Op<Args> op,
                 ByteCount<Args> bytes = nullptr) {
  return run_on(
      launch, type, [&] { return bytes != nullptr ? bytes(args) : 0; },
      [&](Workspace workspace, Stream stream) { return op(args, workspace, stream); });
}

}  // namespace assay::kernels::c
