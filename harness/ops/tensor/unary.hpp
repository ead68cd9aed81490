#pragma once

#include "assay/kernels/elementwise.hpp"
#include "harness/ops/tensor/axes.hpp"

namespace assay::ops {

/// Declares y = function(x), with its reference, and turns a call into the library's arguments.
struct Unary {
  TensorRef x, y;

  /// `constant_term` is the size of anything that the function adds, and that can cancel.
  template <class Function>
  Unary(OpBuilder& op, const char* summary, Function function, double constant_term = 0)
      : x(op.input("x", tensor_shape(op, {60, 300})).allow_infinity(INFINITY).allow_infinity(-INFINITY)),
        y(op.output("y", tensor_shape(op, {}))
              .terms(1)
              .scale(constant_term == 0 ? Scale::element : Scale::reference)
              .may_overwrite(x)) {
    op.summary(summary);
    op.allow_nan();
    rows_are_independent(op, {x, y});
    op.reference([x = x, y = y, function, constant_term](const Call& call) {
      as_row(call[y]) = as_row(call[x]).unaryExpr(function);
      as_row(call.magnitude(y)) = constant_term;
    });
  }

  kernels::UnaryArgs operator()(const Call& call) const {
    return {float_type(call[x].dtype()), call[x].size(), call[x].data(), call[y].data()};
  }
};

}  // namespace assay::ops
