#include <assay/assay.hpp>
#include <assay/eigen.hpp>

#include "kernel.hpp"

ASSAY_OP("my_op", [](assay::OpBuilder& op) {
  op.summary("y = x * sigmoid(x)");
  op.dtypes({assay::DType::f32});
  const assay::Dims shape = op.shape("shape", {64, 256});
  const auto x = op.input("x", shape);
  const auto y = op.output("y", shape).terms(1).may_overwrite(x);

  // The truth, in double.
  op.reference([=](const assay::Call& call) {
    const auto values = as_row(call[x]);
    as_row(call[y]) = values / (1 + (-values).exp());
  });

#if ASSAY_PLUGIN_HAS_CUDA
  op.variant("mine").deterministic().forward([=](const assay::Call& call) {
    launch(call[x].data<float>(), call[y].data<float>(), call[x].size(), call.stream());
  });
#endif
});
