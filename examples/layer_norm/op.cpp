#include "kernel.hpp"
#include "reference.hpp"

using assay::Call;

ASSAY_OP("layer_norm", [](assay::OpBuilder& op) {
  op.dtypes({assay::DType::f32});
  const assay::Size rows = op.size("rows", 64);
  const assay::Size columns = op.size("columns", 768, 1);
  const auto epsilon = static_cast<float>(op.real("epsilon", 1e-5));
  const auto x = op.input("x", {rows, columns});
  op.input("weight", {columns});
  op.input("bias", {columns});
  op.output("y", {rows, columns});
  const auto d_x = x.grad().scale(assay::Scale::reference);

  op.reference([=](const Call& call) { forward_reference(call, epsilon); });
  op.backward_reference([=](const Call& call) { backward_reference(call, epsilon, d_x); });

#if ASSAY_PLUGIN_HAS_CUDA
  const auto args = [=](const Call& call) {
    const auto f32 = [&](const char* name) { return call[name].data<float>(); };
    auto* statistics = static_cast<double*>(call.saved().data);
    return LayerNorm{.rows = rows,
                     .columns = columns,
                     .epsilon = epsilon,
                     .x = f32("x"),
                     .weight = f32("weight"),
                     .bias = f32("bias"),
                     .d_y = f32("d_y"),
                     .y = f32("y"),
                     .d_x = f32("d_x"),
                     .d_weight = f32("d_weight"),
                     .d_bias = f32("d_bias"),
                     .statistics = statistics};
  };
  op.variant("mine")
      .forward([=](const Call& call) { layer_norm_forward(args(call), call.stream()); })
      .backward([=](const Call& call) { layer_norm_backward(args(call), call.stream()); })
      .saved([=](const Call&) { return 2 * sizeof(double) * rows; })
      .deterministic();
#endif
});
