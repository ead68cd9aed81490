#include <algorithm>

#include "assay/kernels/blas.hpp"
#include "assay/kernels/layers.hpp"
#include "assay/kernels/move.hpp"
#include "assay/kernels/reduce.hpp"
#include "kernels/common/arguments.hpp"
#include "kernels/tensor/sum.cuh"

namespace assay::kernels {
namespace {

ReduceSumArgs bias_gradient(const LinearArgs& args) {
  return {.type = args.type,
          .shape = {args.batch, args.outputs},
          .axis = 0,
          .power = 1,
          .exp = false,
          .x = args.d_y,
          .shift = nullptr,
          .y = args.d_bias};
}

bool sizes_fit(const LinearArgs& args) {
  return addressable({args.batch, args.inputs}) && addressable({args.batch, args.outputs}) &&
         addressable({args.inputs, args.outputs});
}

std::int64_t pitch_of(const BatchedAxpyArgs& args) { return args.ldx == 0 ? args.count * args.inc_x : args.ldx; }

ReductionShape shape_of(const BatchedAxpyArgs& args) {
  if (args.inc_x == 1)
    return {.outer = 1, .length = args.batch, .inner = args.count, .outer_stride = 0, .axis_stride = pitch_of(args)};
  return {
      .outer = args.count, .length = args.batch, .inner = 1, .outer_stride = args.inc_x, .axis_stride = pitch_of(args)};
}

bool sizes_fit(const BatchedAxpyArgs& args) {
  return addressable({args.count, args.inc_x}) && addressable({args.count, args.inc_y}) &&
         addressable({args.batch, pitch_of(args)});
}

}  // namespace

std::size_t linear_workspace_bytes(const LinearArgs& args) {
  return std::max(matmul_workspace_bytes({}), reduce_sum_workspace_bytes(bias_gradient(args)));
}

Status linear(const LinearArgs& args, Workspace workspace, Context& context) {
  ASSAY_REQUIRE(sizes_fit(args), "a size is negative or too large");
  ASSAY_REQUIRE_TENSOR(x, args.batch * args.inputs);
  ASSAY_REQUIRE_TENSOR(weight, args.inputs * args.outputs);
  ASSAY_REQUIRE_TENSOR(y, args.batch * args.outputs);
  ASSAY_REQUIRE_WORKSPACE(linear_workspace_bytes(args));
  return matmul({{.type = args.type,
                  .m = args.batch,
                  .n = args.outputs,
                  .k = args.inputs,
                  .transpose_a = false,
                  .transpose_b = false,
                  .alpha = 1,
                  .beta = 0,
                  .a = args.x,
                  .c = args.y},
                 args.weight,
                 0,
                 0,
                 0,
                 args.bias},
                workspace, context);
}

Status linear_backward(const LinearArgs& args, Workspace workspace, Context& context) {
  ASSAY_REQUIRE(sizes_fit(args), "a size is negative or too large");
  ASSAY_REQUIRE_TENSOR(d_y, args.batch * args.outputs);
  ASSAY_REQUIRE_TENSOR(x, args.d_weight != nullptr ? args.batch * args.inputs : 0);
  ASSAY_REQUIRE_TENSOR(weight, args.d_x != nullptr ? args.inputs * args.outputs : 0);
  ASSAY_REQUIRE_WORKSPACE(linear_workspace_bytes(args));
  if (args.d_x != nullptr) {
    ASSAY_TRY(matmul({{.type = args.type,
                       .m = args.batch,
                       .n = args.inputs,
                       .k = args.outputs,
                       .transpose_a = false,
                       .transpose_b = true,
                       .alpha = 1,
                       .beta = 0,
                       .a = args.d_y,
                       .c = args.d_x},
                      args.weight},
                     workspace, context));
  }
  if (args.d_weight != nullptr) {
    ASSAY_TRY(matmul({{.type = args.type,
                       .m = args.inputs,
                       .n = args.outputs,
                       .k = args.batch,
                       .transpose_a = true,
                       .transpose_b = false,
                       .alpha = 1,
                       .beta = 0,
                       .a = args.x,
                       .c = args.d_weight},
                      args.d_y},
                     workspace, context));
  }
  return args.d_bias != nullptr ? reduce_sum(bias_gradient(args), workspace, context.stream()) : Status();
}

Status broadcast_rows(const BroadcastRowsArgs& args, Workspace workspace, Stream stream) {
  ASSAY_REQUIRE(addressable({args.rows, args.count}), "a size is negative or too large");
  ASSAY_REQUIRE_TENSORS(args.rows * args.count, x, y);
  return unsqueeze({.type = args.type, .shape = {args.rows, args.count}, .axis = 0, .x = args.x, .y = args.y},
                   workspace, stream);
}

std::size_t batched_axpy_workspace_bytes(const BatchedAxpyArgs& args) {
  Arena arena;
  if (sizes_fit(args)) take_partials<float>(arena, shape_of(args));
  return arena.used();
}

Status batched_axpy(const BatchedAxpyArgs& args, Workspace workspace, Stream stream) {
  ASSAY_REQUIRE(args.inc_x >= 1 && args.inc_y >= 1, "inc_x and inc_y must be at least 1");
  ASSAY_REQUIRE(sizes_fit(args), "a size is negative or too large");
  ASSAY_REQUIRE(pitch_of(args) > (args.count - 1) * args.inc_x, "ldx is less than a vector of x");
  ASSAY_REQUIRE_TENSOR(x, args.batch * args.count);
  ASSAY_REQUIRE_TENSOR(y, args.count);
  ASSAY_REQUIRE_WORKSPACE(batched_axpy_workspace_bytes(args));
  Launcher launcher(__func__, stream);
  queue_sum(launcher, args.type, args.x, shape_of(args), static_cast<float*>(workspace.data),
            {.type = args.type,
             .y = args.y,
             .scale = args.alpha,
             .addend = args.y,
             .addend_scale = 1,
             .increment = args.inc_y});
  return launcher.status();
}

}  // namespace assay::kernels
