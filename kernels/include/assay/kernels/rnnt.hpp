#pragma once

// The RNN Transducer loss (Graves, 2012). Only a blank moves on to the next frame, so a frame may emit any number of
// labels, and every path ends with the last frame's blank:
//
//   a[0,0] = 0,  a[t,u] = logaddexp(a[t-1,u] + lp[t-1,u,blank], a[t,u-1] + lp[t,u-1,label[u-1]])
//   cost = -(a[frames-1, labels] + lp[frames-1, labels, blank])
//
// The arguments, calls and contracts are those of rna.hpp. With no frames, the cost is 0 for an empty transcript and
// +inf for any other.

#include "assay/kernels/rna.hpp"

namespace assay::kernels {

using RnntArgs = RnaArgs;

/// Both sizes are O(N T U), and 0 for sizes that the calls refuse.
std::size_t rnnt_workspace_bytes(const RnntArgs& args);
std::size_t rnnt_saved_bytes(const RnntArgs& args);

Status rnnt_loss_forward(const RnntArgs& args, Workspace workspace, Stream stream);
Status rnnt_loss_backward(const RnntArgs& args, Workspace workspace, Stream stream);
Status rnnt_loss_fused(const RnntArgs& args, Workspace workspace, Stream stream);

}  // namespace assay::kernels
