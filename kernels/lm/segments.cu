#include <algorithm>

#include "kernels/common/arguments.hpp"
#include "kernels/lm/row_groups.cuh"
#include "kernels/lm/row_span.cuh"

#define ASSAY_REQUIRE_LAYER()                                        \
  ASSAY_REQUIRE(sizes_fit(args), "a size is negative or too large"); \
  ASSAY_REQUIRE_TENSOR(segments, args.batch);                        \
  ASSAY_REQUIRE_WORKSPACE(segment_workspace_bytes(args))

namespace assay::kernels {
namespace {

bool sizes_fit(const SegmentLayer& layer) {
  const auto [least, most] = std::minmax({layer.batch, layer.inputs, layer.outputs, layer.width});
  return least >= 0 && most <= max_columns && addressable({layer.inputs, layer.outputs, 1024});
}

template <class Body>
Status with_groups(const char* call, const SegmentLayer& layer, Workspace workspace, Stream stream, Body body) {
  Arena arena(workspace.data);
  Launcher launcher(call, stream);
  body(launcher, RowGrouper(layer, arena).queue(launcher));
  return launcher.status();
}

}  // namespace

std::size_t segment_workspace_bytes(const SegmentLayer& layer) {
  Arena arena;
  if (sizes_fit(layer)) RowGrouper(layer, arena);
  return arena.used();
}

Status segment_linear(const SegmentLinearArgs& args, Workspace workspace, Stream stream) {
  ASSAY_REQUIRE_LAYER();
  ASSAY_REQUIRE_TENSOR(x, args.batch * args.inputs);
  ASSAY_REQUIRE_TENSOR(weight, args.inputs * args.outputs);
  ASSAY_REQUIRE_TENSOR(y, args.batch * args.width);
  return with_groups(__func__, args, workspace, stream, [&](Launcher& launcher, const RowGroups& groups) {
    queue_segment_outputs(launcher, args, groups);
  });
}

Status segment_linear_backward(const SegmentLinearArgs& args, Workspace workspace, Stream stream) {
  ASSAY_REQUIRE_LAYER();
  ASSAY_REQUIRE_TENSOR(d_y, args.batch * args.width);
  ASSAY_REQUIRE_TENSOR(x, args.d_weight != nullptr ? args.batch * args.inputs : 0);
  ASSAY_REQUIRE_TENSOR(weight, args.d_x != nullptr ? args.inputs * args.outputs : 0);
  return with_groups(__func__, args, workspace, stream, [&](Launcher& launcher, const RowGroups& groups) {
    if (args.d_x != nullptr) queue_segment_input_gradient(launcher, args, groups);
    if (args.d_weight == nullptr && args.d_bias == nullptr) return;
    queue_segment_weights(launcher, {args, 0, 0, args.d_y, args.d_weight, args.d_bias}, false, groups);
  });
}

Status segment_update(const SegmentUpdateArgs& args, Workspace workspace, Stream stream) {
  ASSAY_REQUIRE_LAYER();
  ASSAY_REQUIRE_TENSOR(x, args.batch * args.inputs);
  ASSAY_REQUIRE_TENSOR(grad, args.batch * args.width);
  ASSAY_REQUIRE_TENSOR(weight, args.inputs * args.outputs);
  return with_groups(__func__, args, workspace, stream, [&](Launcher& launcher, const RowGroups& groups) {
    queue_segment_weights(launcher, args, true, groups);
  });
}

}  // namespace assay::kernels
