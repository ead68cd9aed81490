#include "assay/kernels/blas.hpp"
#include "assay/kernels/layers.hpp"
#include "harness/ops/lm/peers.hpp"
#include "kernels/common/arguments.hpp"

namespace assay::ops::peers {
namespace {

using namespace kernels;

constexpr int threads = 256;

/// Every row over all the outputs.
struct FullRows {
  float* values;
  Workspace scratch;

  FullRows(const SegmentLayer& layer, Arena& arena)
      : values(arena.take<float>(layer.batch * layer.outputs)),
        scratch(arena.take_workspace(linear_workspace_bytes({layer.type, layer.batch, layer.inputs, layer.outputs}))) {}
};

__global__ void pick_kernel(SegmentLayer layer, const float* full, float* compact) {
  const std::int64_t row = blockIdx.x;
  for (int i = threadIdx.x; i < layer.width; i += threads) {
    compact[row * layer.width + i] =
        i < layer.segments[2 * row + 1] ? full[row * layer.outputs + layer.segments[2 * row] + i] : 0;
  }
}

__global__ void spread_kernel(SegmentLayer layer, const float* compact, float* full) {
  const std::int64_t row = blockIdx.x;
  const int first = layer.segments[2 * row];
  const unsigned count = layer.segments[2 * row + 1];
  for (int i = threadIdx.x; i < layer.outputs; i += threads) {
    full[row * layer.outputs + i] =
        static_cast<unsigned>(i - first) < count ? compact[row * layer.width + i - first] : 0;
  }
}

FullRows spread(const SegmentLayer& layer, const void* compact, Workspace workspace, Stream stream) {
  Arena arena(workspace.data);
  const FullRows full(layer, arena);
  if (layer.batch > 0)
    spread_kernel<<<layer.batch, threads, 0, stream>>>(layer, static_cast<const float*>(compact), full.values);
  return full;
}

}  // namespace

std::size_t full_product_workspace_bytes(const SegmentLayer& layer) {
  Arena arena;
  FullRows(layer, arena);
  return arena.used();
}

Status segment_linear(const SegmentLinearArgs& args, Workspace workspace, Context& context) {
  Arena arena(workspace.data);
  const FullRows full(args, arena);
  ASSAY_TRY(linear({.type = args.type,
                    .batch = args.batch,
                    .inputs = args.inputs,
                    .outputs = args.outputs,
                    .x = args.x,
                    .weight = args.weight,
                    .bias = args.bias,
                    .y = full.values},
                   full.scratch, context));
  if (args.batch > 0)
    pick_kernel<<<args.batch, threads, 0, context.stream()>>>(args, full.values, static_cast<float*>(args.y));
  return {};
}

Status segment_linear_backward(const SegmentLinearArgs& args, Workspace workspace, Context& context) {
  const FullRows d_y = spread(args, args.d_y, workspace, context.stream());
  return linear_backward({.type = args.type,
                          .batch = args.batch,
                          .inputs = args.inputs,
                          .outputs = args.outputs,
                          .x = args.x,
                          .weight = args.weight,
                          .bias = nullptr,
                          .y = nullptr,
                          .d_y = d_y.values,
                          .d_x = args.d_x,
                          .d_weight = args.d_weight,
                          .d_bias = args.d_bias},
                         d_y.scratch, context);
}

Status segment_update(const SegmentUpdateArgs& args, Workspace workspace, Context& context) {
  const FullRows grad = spread(args, args.grad, workspace, context.stream());
  ASSAY_TRY(matmul({{.type = args.type,
                     .m = args.inputs,
                     .n = args.outputs,
                     .k = args.batch,
                     .transpose_a = true,
                     .transpose_b = false,
                     .alpha = -args.rate,
                     .beta = 1,
                     .a = args.x,
                     .c = args.weight},
                    grad.values},
                   grad.scratch, context));
  return batched_axpy({.type = args.type,
                       .batch = args.batch,
                       .count = args.outputs,
                       .alpha = -args.rate,
                       .x = grad.values,
                       .y = args.bias},
                      grad.scratch, context.stream());
}

}  // namespace assay::ops::peers
